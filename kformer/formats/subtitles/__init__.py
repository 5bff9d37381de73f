"""Subtitles: .srt and .vtt."""
