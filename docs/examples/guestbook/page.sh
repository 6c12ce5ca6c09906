#!/bin/sh
# The guestbook's one page, as a CGI program for busybox httpd. A POST adds an entry on the Redis
# primary, and a GET lists them from a replica: as HTML for a browser, and else as text.
set -eu
title=${TITLE:-Guestbook}

# begin STATUS TYPE
begin() {
  printf 'Status: %s\r\nContent-Type: %s; charset=utf-8\r\n' "$1" "$2"
  [ "${1%% *}" != 303 ] || printf 'Location: ./\r\n'
  printf 'Cache-Control: no-store\r\n\r\n'
}

# say STATUS TEXT
say() {
  begin "$1" text/plain
  printf '%s\n' "$2"
  exit
}

escape() {
  sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g'
}

sign() {
  [ "${CONTENT_LENGTH:-0}" -le 2000 ] || say '413 Content Too Large' 'The message is too long.'
  field=$(head -c "${CONTENT_LENGTH:-0}" | tr '&' '\n' | sed -n '/^message=/{s///p;q}')
  message=$(httpd -d "$field" | tr '\000-\037' ' ')
  [ -n "$message" ] || say '400 Bad Request' 'Give the form a message.'
  answer=$(printf %s "$message" | redis-cli -e -h redis-primary -x rpush guestbook 2>&1) ||
    say '503 Service Unavailable' "The primary did not take it: $answer"
  redis-cli -h redis-primary ltrim guestbook -100 -1 >/dev/null || true
  say '303 See Other' 'Signed.'
}

show_text() {
  begin '200 OK' text/plain
  printf '%s, served by %s\n' "$title" "$(hostname)"
  printf '%s\n' "$1" | sed '/^$/d; s/^/- /'
}

show_html() {
  begin '200 OK' text/html
  cat <<PAGE
<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>$(printf %s "$title" | escape)</title>
<body style="font: 18px/1.5 sans-serif; max-width: 36em; margin: 3em auto; padding: 0 1em">
<h1>$(printf %s "$title" | escape)</h1>
<form method="post">
  <input name="message" aria-label="Message" maxlength="200" size="40" required autofocus>
  <button>Sign</button>
</form>
<ul>
$(printf '%s\n' "$1" | escape | sed '/^$/d; s|.*|<li>&</li>|')
</ul>
<p><small>Served by $(hostname)</small></p>
PAGE
}

[ "$REQUEST_METHOD" != POST ] || sign
entries=$(redis-cli -e -h redis-replica lrange guestbook 0 -1 2>&1) ||
  say '503 Service Unavailable' "No replica answered: $entries"
case ${HTTP_ACCEPT:-} in
  *text/html*) show_html "$entries" ;;
  *) show_text "$entries" ;;
esac
