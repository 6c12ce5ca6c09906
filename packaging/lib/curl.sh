# shellcheck shell=bash
# Debian's libcurl.a cannot be linked statically: it wants GSSAPI, p11-kit and LDAP, which have no
# static archives. This builds Debian's own source package with HTTP and TLS only. apt checks it
# against the distribution's signed index, and it carries the distribution's security patches.

# Prints a deb-src line for each Debian suite that the host takes packages from.
debian_source_lines() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
    'Origin: Debian' 'Component: main' 'Identifier: Packages' | sort -u
}

# fetch_debian_source PACKAGE DIR: unpacks into DIR/source, leaving the host's apt state alone.
fetch_debian_source() {
  local package=$1 work=$2
  mkdir -p "$work/lists/partial" "$work/cache"
  debian_source_lines >"$work/sources.list"
  if [[ ! -s $work/sources.list ]] && ((EUID == 0)); then
    apt-get -q update || true
    debian_source_lines >"$work/sources.list"
  fi
  if [[ ! -s $work/sources.list ]]; then
    echo "apt knows no Debian archive; run 'apt-get update' as root"
    return 1
  fi
  local apt=(
    apt-get -q -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)"
  )
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source --download-only "$package" &&
    dpkg-source --extract "$package"_*.dsc source)
}

compile_curl() {
  local work=$1 prefix=$2
  cmake -S "$work/source" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE='-O2 -ffunction-sections -fdata-sections' \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF -DENABLE_MANUAL=OFF -DHTTP_ONLY=ON \
    -DCURL_USE_OPENSSL=ON -DCURL_ZLIB=ON -DCURL_USE_LIBSSH2=OFF -DCURL_USE_LIBPSL=OFF \
    -DUSE_LIBIDN2=OFF -DCURL_DISABLE_NTLM=ON -DCURL_DISABLE_DOH=ON &&
    cmake --build "$work/build" --target install
}

# build_curl PREFIX: does nothing when PREFIX has the library already.
build_curl() {
  local prefix=$1 work status=0
  [[ -f $prefix/lib/libcurl.a && -f $prefix/include/curl/curl.h ]] && return 0
  echo "Building a static libcurl from Debian's source package"
  work=$(mktemp -d)
  { fetch_debian_source curl "$work" && compile_curl "$work" "$prefix"; } >"$work/log" 2>&1 ||
    status=$?
  if ((status != 0)); then
    tail -n 30 "$work/log" >&2
    echo "cannot build libcurl; the end of its log is above" >&2
  fi
  rm -rf "$work"
  return "$status"
}
