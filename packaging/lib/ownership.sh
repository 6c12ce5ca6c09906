# shellcheck shell=bash
# A run under sudo must not leave a checkout that its owner can no longer build in, or delete.

# keep_ownership CHECKOUT: as root, gives what is made there to its owner when this script exits.
keep_ownership() {
  checkout=$1
  if ((EUID == 0)); then
    [[ -O $checkout ]] || trap give_checkout_back EXIT
  elif [[ -e $checkout/build && ! -w $checkout/build ]]; then
    echo "$checkout/build is not yours; run: sudo chown -R $(id -un) $checkout/build" >&2
    return 1
  fi
}

give_checkout_back() {
  local path
  for path in "$checkout"/{build,compile_commands.json}; do
    [[ ! -e $path && ! -L $path ]] || chown -RhP --reference="$checkout" "$path"
  done
}
