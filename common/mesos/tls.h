#pragma once

#include "common/http/client.h"

namespace minion::mesos {

// What a client of Mesos needs for TLS. Any of the files may be left out.
Result<http::TlsOptions> read_tls_files(const std::string& ca, const std::string& certificate,
                                        const std::string& key);

}  // namespace minion::mesos
