#include "static-pods/file_names.h"

#include <algorithm>
#include <cctype>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "static-pods/diagnostics.h"
#include "static-pods/limits.h"

namespace minion::static_pods {

bool is_hidden(std::string_view name) {
  const auto parts = split(to_lower(name), '/');
  return std::any_of(parts.begin(), parts.end(), [](const std::string& part) {
    return part.starts_with('.') || part == "__macosx" || part == "thumbs.db" ||
           part == "desktop.ini" || part == "icon\r" || part == "lost+found" ||
           part.ends_with(":zone.identifier");
  });
}

std::optional<std::string> edited_file_of(std::string_view name) {
  const std::string base = base_name(name);
  const std::string folder(name.substr(0, name.size() - base.size()));
  if (base.ends_with('~')) return folder + base.substr(0, base.size() - 1);
  if (base.size() > 2 && base.starts_with('#') && base.ends_with('#')) {
    return folder + base.substr(1, base.size() - 2);
  }
  return std::nullopt;
}

std::optional<std::string> original_of(std::string_view name) {
  const std::string lower = to_lower(name);
  for (const std::string_view extension : {".yaml", ".yml", ".json"}) {
    const auto at = lower.find(extension, lower.rfind('/') + 1);
    const auto end = at + extension.size();
    if (at != std::string::npos && end < lower.size() &&
        std::isalpha(static_cast<unsigned char>(lower[end])) == 0) {
      return std::string(name.substr(0, end));
    }
  }
  for (const std::string_view suffix : {".bak", ".backup", ".old", ".orig", ".save", ".tmp"}) {
    if (lower.ends_with(suffix)) return std::string(name.substr(0, name.size() - suffix.size()));
  }
  return std::nullopt;
}

bool is_readme(std::string_view name) {
  const std::string base = to_lower(base_name(name));
  return base == "readme" || base == "readme.md" || base == "readme.txt";
}

Result<std::string> confine_name(std::string_view name) {
  constexpr std::size_t kLongestPath = 1024;
  constexpr std::size_t kLongestPart = 255;
  std::string path(name.substr(0, kLongestPath + 1));
  // Windows' own archiver writes backslashes.
  std::replace(path.begin(), path.end(), '\\', '/');
  auto parts = split(path, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  const bool has_drive = parts.size() > 1 && parts[0].size() == 2 && parts[0][1] == ':';
  if (path.starts_with('/') || has_drive || std::count(parts.begin(), parts.end(), "..") > 0) {
    return fail("the name {} leads outside the archive's folder", in_quotes(name));
  }
  const auto is_long = [](const std::string& part) { return part.size() > kLongestPart; };
  if (name.size() > kLongestPath || std::any_of(parts.begin(), parts.end(), is_long)) {
    return fail("the name {} is too long", in_quotes(name));
  }
  if (parts.size() > kMaxPathDepth) {
    return fail("the name {} is nested more than {} deep", in_quotes(name), kMaxPathDepth);
  }
  if (path.find('\0') != std::string::npos) return fail("the name {} has a NUL", in_quotes(name));
  return join(parts, "/");
}

}  // namespace minion::static_pods
