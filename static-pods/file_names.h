// What a file's name says about it. An extension is never required: some manifests have none.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion::static_pods {

// Dot files, and what macOS and Windows leave in folders. These are passed over in silence.
bool is_hidden(std::string_view name);

// "web.yaml" for "web.yaml~" and "#web.yaml#", which an editor made and nobody means to run.
std::optional<std::string> edited_file_of(std::string_view name);

// "web.yaml" for "web.yaml.backup", "web.yaml-2026" and the like, which a person or a tool made.
std::optional<std::string> original_of(std::string_view name);

bool is_readme(std::string_view name);

// An archive's name for a file as a plain relative path, unless it could lead somewhere else.
Result<std::string> confine_name(std::string_view name);

}  // namespace minion::static_pods
