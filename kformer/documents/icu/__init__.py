"""ICU messages, such as `{n, plural, one {# file} other {# files}}`."""
