// Looks at our table in the kernel. nft could list it, but would load every element to do so.
#pragma once

#include "common/base/result.h"
#include "proxy/nftables/ruleset.h"

namespace minion::proxy {

Result<TableContents> read_table_contents();

}  // namespace minion::proxy
