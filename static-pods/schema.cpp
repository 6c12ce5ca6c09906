#include "static-pods/schema.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.h"
#include "common/base/units.h"
#include "static-pods/formats.h"
#include "static-pods/limits.h"
#include "static-pods/pod_types.h"

namespace minion::static_pods {
namespace {

using Type = JsonView::Type;

bool is_collection(JsonView value) {
  return value.type() == Type::kArray || value.type() == Type::kObject;
}

// Kubernetes treats these values as absent, since its Go structs cannot tell the difference.
bool is_unset(JsonView value) {
  return !value || (value.type() == Type::kString && value.text().empty()) ||
         (value.type() == Type::kArray && value.size() == 0);
}

std::string describe(const Field& field, const Diagnostics& diagnostics) {
  const auto written = [&] { return printable(diagnostics.as_written(field), 80); };
  switch (field.value.type()) {
    case Type::kNull: return "nothing";
    case Type::kBoolean: return "the boolean " + written();
    case Type::kInteger:
    case Type::kDouble: return "the number " + written();
    case Type::kString: return "the string " + in_quotes(field.text());
    case Type::kArray: return "a list";
    case Type::kObject: return "a map";
  }
  return "";
}

Json mismatch(const Field& field, std::string_view expected, Diagnostics& diagnostics,
              std::string_view advice = "") {
  diagnostics.error(
      field, fmt::format("must be {}, not {}{}", expected, describe(field, diagnostics), advice));
  return {};
}

const FieldType* find_field(const std::vector<FieldType>& fields, std::string_view name) {
  const auto found = std::find_if(fields.begin(), fields.end(),
                                  [&](const FieldType& field) { return field.name == name; });
  return found != fields.end() ? &*found : nullptr;
}

// A field that is spelt right is often indented wrongly, by one level.
std::string suggest_place(std::string_view key, const std::vector<FieldType>& fields,
                          const std::vector<FieldType>* outer) {
  if (outer != nullptr && find_field(*outer, key) != nullptr) return " (it belongs a level up)";
  for (const FieldType& field : fields) {
    const auto* inner = fields_of(field.type.substr(field.type.starts_with("[]") ? 2 : 0));
    if (inner != nullptr && find_field(*inner, key) != nullptr) {
      return fmt::format(" (does it belong under {}?)", in_quotes(field.name));
    }
  }
  return "";
}

Json check_integer(const Field& field, std::string_view range, Diagnostics& diagnostics) {
  if (field.value.type() != Type::kInteger) {
    return mismatch(field, "a whole number", diagnostics,
                    parse_integer(field.text()) ? "; remove the quotes" : "");
  }
  const auto dots = range.find("..");
  const std::int64_t lowest = *parse_integer(range.substr(0, dots));
  const std::int64_t highest = *parse_integer(range.substr(dots + 2));
  const std::int64_t number = field.value.integer();
  if (number < lowest || number > highest) {
    const bool is_mode = highest == 0777;
    diagnostics.error(field,
                      fmt::format("{} is not from {} to {}{}", number, lowest, highest,
                                  is_mode ? "; a mode in octal begins with 0, as in 0644, and "
                                            "JSON needs it in decimal, as in 420"
                                          : ""));
  }
  return field.value;
}

Json check_quantity(const Field& field, Diagnostics& diagnostics) {
  if (is_collection(field.value) || !field || field.value.type() == Type::kBoolean) {
    return mismatch(field, "a quantity such as 250m or 64Mi", diagnostics);
  }
  const std::string text(trim(field.value.string(field.value.dump())));
  if (const auto quantity = parse_quantity(text); !quantity) {
    diagnostics.error(field, quantity.error().message);
  } else if (quantity->thousandths < 0) {
    diagnostics.error(field, fmt::format("{} is negative", text));
  }
  return text;
}

Json check_string(const Field& field, std::string_view type, Diagnostics& diagnostics) {
  if (field.value.type() != Type::kString) {
    const bool quotes_help = field && field.value.type() != Type::kArray;
    return mismatch(field, "a string", diagnostics, quotes_help ? "; put it in quotes" : "");
  }
  if (type.find('|') != std::string_view::npos) {
    const auto words = split(type, '|');
    if (std::find(words.begin(), words.end(), field.text()) == words.end()) {
      diagnostics.error(field, fmt::format("{} is not one of {}{}", in_quotes(field.text()),
                                           join(words, ", "), did_you_mean(field.text(), words)));
    }
  } else if (type != "string") {
    if (auto fault = format_error(type, field.text())) diagnostics.error(field, std::move(*fault));
  }
  return field.value;
}

Json check_scalar(const Field& field, std::string_view type, Diagnostics& diagnostics) {
  if (type == "quantity") return check_quantity(field, diagnostics);
  if (type.find("..") != std::string_view::npos) return check_integer(field, type, diagnostics);
  if (type == "portOrName") {
    const bool is_name = field.value.type() == Type::kString && !parse_integer(field.text());
    return check_scalar(field, is_name ? "portName" : "1..65535", diagnostics);
  }
  if (type != "bool") return check_string(field, type, diagnostics);
  if (field.value.type() == Type::kBoolean) return field.value;
  const bool in_quotes = field.text() == "true" || field.text() == "false";
  return mismatch(field, "true or false", diagnostics, in_quotes ? "; remove the quotes" : "");
}

Json check_map(const Field& field, std::string_view type, Diagnostics& diagnostics) {
  if (field.value.type() != Type::kObject) return mismatch(field, "a map", diagnostics);
  Json map = Json::object();
  const auto members = field.value.members();
  for (const auto& [key, value] : std::map(members.begin(), members.end())) {
    // The keys of labels are as strict as their values.
    if (type == "labelValue") {
      if (auto fault = format_error("qualifiedName", key)) {
        diagnostics.error(field[key], "the key " + *fault);
      }
    }
    map.set(key, value || type == "quantity" ? check_scalar(field[key], type, diagnostics) : "");
  }
  return map;
}

// Checks a value recursively. It keeps the fields of the enclosing object, to suggest where a
// misplaced field belongs.
class SchemaWalker {
 public:
  explicit SchemaWalker(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  Json value(const Field& field, std::string_view type) {
    if (const auto* fields = fields_of(type)) return object(field, *fields);
    if (type.starts_with("{}")) return check_map(field, type.substr(2), diagnostics_);
    if (!type.starts_with("[]")) return check_scalar(field, type, diagnostics_);
    if (field.value.type() != Type::kArray) {
      return mismatch(field, "a list", diagnostics_, "; begin each item with \"- \"");
    }
    return Json::array_of(field.items(),
                          [&](const Field& item) { return value(item, type.substr(2)); });
  }

 private:
  Json object(const Field& field, const std::vector<FieldType>& fields) {
    if (field.value.type() != Type::kObject) return mismatch(field, "a map", diagnostics_);
    const auto* outer = std::exchange(outer_, &fields);
    Json result = Json::object();
    std::set<std::string> misspelt;
    for (const auto& member : field.value.members()) {
      if (find_field(fields, member.first) != nullptr) continue;
      misspelt.insert(report_unknown(field, member.first, fields, outer));
    }
    for (const FieldType& known : fields) {
      if (field.value[known.name]) add_member(field[known.name], known, result);
      if (known.required && is_unset(field.value[known.name]) && !misspelt.contains(known.name)) {
        diagnostics_.error(field[known.name], "is required");
      }
    }
    outer_ = outer;
    return result;
  }

  void add_member(const Field& field, const FieldType& known, Json& object) {
    if (known.type == "dropped") return;
    const bool fits = known.type.starts_with("[]") == (field.value.type() == Type::kArray);
    if (fits && is_unset(field.value)) {
      // An empty string is kept in a field of plain text. In a name or an enumeration it stands for
      // the default.
      if (known.type == "string" && !known.names_api_object) object.set(known.name, "");
      if (known.type.starts_with("[]") || takes_text(known.type)) return;
    }
    object.set(known.name, value(field, known.type));
    if (known.names_api_object) {
      diagnostics_.error(
          field,
          "a static pod runs without the API server, so it cannot refer to ConfigMaps, "
          "Secrets, service accounts, claims or other objects there");
    }
  }

  static bool takes_text(std::string_view type) {
    return fields_of(type) == nullptr && !type.starts_with("{}") && type != "bool" &&
           type != "quantity" && type.find("..") == std::string_view::npos;
  }

  // Gives the field that was probably meant.
  std::string report_unknown(const Field& object, std::string_view key,
                             const std::vector<FieldType>& fields,
                             const std::vector<FieldType>* outer) {
    // Looking for likely names is the slow part of refusing a file that is full of wrong ones.
    if (diagnostics_.error_count() >= kMaxProblemsPerFile) {
      diagnostics_.error(object[key], "unknown field");
      return "";
    }
    std::vector<std::string> used;
    std::vector<std::string> unused;
    for (const FieldType& known : fields) {
      (object.value[known.name] ? used : unused).push_back(known.name);
    }
    std::string advice = did_you_mean(key, unused);
    if (advice.empty()) advice = suggest_place(key, fields, outer);
    if (advice.empty()) advice = did_you_mean(key, used);
    diagnostics_.error(object[key], "unknown field" + advice);
    return closest_match(key, unused).value_or("");
  }

  Diagnostics& diagnostics_;
  const std::vector<FieldType>* outer_ = nullptr;
};

}  // namespace

Json check_schema(const Field& field, std::string_view type, Diagnostics& diagnostics) {
  return SchemaWalker(diagnostics).value(field, type);
}

}  // namespace minion::static_pods
