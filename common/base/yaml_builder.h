// Private to yaml*.cpp. Builds documents from the events of a parser, YAML's or JSON's, and keeps
// what they cost in memory within bounds.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/yaml.h"

namespace minion::yaml {

constexpr std::string_view kNoBreakSpaceAdvice =
    "there is a no-break space here, as in text from a web page; use a plain one";

// Errors name no line: the parser that calls knows where it is.
class Builder {
 public:
  // The events that follow are on this line.
  void move_to(int line) { line_ = line; }
  int line() const { return line_; }

  // Opens a collection: an empty object or array.
  Result<> open(Json collection, std::string_view anchor = "");
  Result<> close();

  bool expects_key() const;
  Result<> key(std::string_view text, std::string_view anchor = "");
  Result<> merge_key();  // YAML's <<

  Result<> scalar(Json value, std::string_view spelling, std::string_view anchor = "");
  Result<> alias(std::string_view anchor);

  std::vector<YamlDocument> take_documents() { return std::move(documents_); }

 private:
  struct Cost {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };
  struct Node {
    Json value;
    std::string spelling;
    Cost cost;
    std::size_t height = 0;
  };
  struct Collection {
    Node node;
    std::string path;
    std::string anchor;
    std::optional<std::string> key;  // Whose value comes next.
    bool merging = false;            // Whether that key is <<.
    std::set<std::string, std::less<>> keys;
    std::vector<Json> merged;
  };

  std::string next_path() const;
  Result<> spend(Cost cost);
  Result<> note_line(const std::string& path);
  Result<> place(Node node);
  Result<> remember(std::string_view anchor, const Node& node);
  Result<> attach(Node node);

  int line_ = 1;
  Cost spent_;
  std::vector<Collection> open_;
  std::map<std::string, Node, std::less<>> anchors_;
  YamlDocument document_;
  std::vector<YamlDocument> documents_;
};

// The value of a scalar that has neither quotes nor a tag, as Kubernetes' go-yaml gives it.
Result<Json> resolve_plain(std::string_view text);

struct Fault {
  int line = 0;
  std::string text;
  bool in_syntax = false;  // Otherwise the builder refused.
};
using Documents = tl::expected<std::vector<YamlDocument>, Fault>;

// Any number of JSON values, one after another.
Documents read_json_documents(std::string_view text);

}  // namespace minion::yaml
