"""What every part needs: messages, progress, languages and the safe writing of files."""
