#!/bin/sh
# Starts Codex in apx's sandbox. The arguments are Codex and its own.
# Where Codex's sandbox cannot start inside that one, Codex goes without: apx's sandbox enforces the level by itself.
case $("$1" sandbox -c 'sandbox_mode="read-only"' -- true 2>&1 </dev/null && echo ' works') in
*' works') ;;
*bwrap* | *bubblewrap*)
  previous=
  for word; do
    shift
    if [ "$previous" = --sandbox ]; then
      set -- "$@" danger-full-access
    else
      set -- "$@" "$word"
    fi
    previous=$word
  done
  ;;
esac
exec "$@"
