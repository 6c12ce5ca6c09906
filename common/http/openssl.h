// For the files of this library that call OpenSSL.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <openssl/pem.h>

#include "common/base/result.h"

namespace minion::http::openssl {

template <class T, class Free>
std::unique_ptr<T, Free> owned(T* object, Free free) {
  return {object, free};
}

// Also empties the thread's queue of errors, which libcurl would take for its own.
Failure failure(std::string_view what);

// The text must outlive it.
std::shared_ptr<BIO> reader_of(const std::string& text);

Result<std::vector<std::shared_ptr<X509>>> read_certificates(const std::string& pem);
Result<std::shared_ptr<EVP_PKEY>> read_key(const std::string& pem);

}  // namespace minion::http::openssl
