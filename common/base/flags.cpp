#include "common/base/flags.h"

#include <algorithm>
#include <cctype>

#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/base/yaml.h"

namespace minion {

namespace po = boost::program_options;

// One value for one flag, and where to look if it is wrong.
struct FlagSet::Setting {
  const Flag* flag;
  std::string value;
  std::string origin;
};

namespace {

Result<bool> parse_boolean(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  return fail("\"{}\" is neither true nor false", printable(text));
}

Result<Quantity> parse_amount(std::string_view text) {
  auto quantity = parse_quantity(text);
  if (quantity && quantity->units < 0) return fail("{} is negative", text);
  return quantity;
}

// A setter that parses the text and stores the result.
template <class T, class Parse>
FlagSet::Setter store(T& variable, Parse parse) {
  return [&variable, parse](std::string_view text) -> Result<> {
    const auto value = parse(text);
    if (!value) return fail(value.error());
    variable = *value;
    return {};
  };
}

Result<> set_log_level(std::string_view name) {
  const std::vector<std::string> names = {"debug", "info", "warning", "error"};
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    return fail("\"{}\" is not one of {}", printable(name), join(names, ", "));
  }
  log::set_level(static_cast<log::Level>(found - names.begin()));
  return {};
}

Result<> ignore(std::string_view /*value*/) {
  return {};
}

std::string wrap(std::string_view text, std::string_view indent) {
  constexpr std::size_t kWidth = 80;
  std::string wrapped;
  std::string line;
  for (const auto& word : split(text, ' ')) {
    if (!line.empty() && indent.size() + line.size() + 1 + word.size() > kWidth) {
      wrapped += fmt::format("{}{}\n", indent, std::exchange(line, ""));
    }
    line += line.empty() ? word : " " + word;
  }
  return fmt::format("{}{}{}\n", wrapped, indent, line);
}

}  // namespace

FlagSet::FlagSet(std::string command, std::string operands, std::string summary)
    : command_(std::move(command)), operands_(std::move(operands)), summary_(std::move(summary)) {
  add("config", "FILE", "", ignore, "A YAML file that maps flags' names to their values.");
  add("log-level", "LEVEL", "info", set_log_level, "One of debug, info, warning and error.");
  const auto set_format = [component = command_](std::string_view name) -> Result<> {
    if (name != "text" && name != "json") {
      return fail("\"{}\" is neither text nor json", printable(name));
    }
    log::set_json_component(name == "json" ? component : "");
    return {};
  };
  add("log-format", "text|json", "text", set_format, "The form of each line of the log.");
}

void FlagSet::add(std::string name, std::string placeholder, std::string default_text, Setter set,
                  std::string help) {
  if (const Flag* earlier = find(name)) {
    set = [first = earlier->set, second = std::move(set)](std::string_view value) {
      return first(value).and_then([&] { return second(value); });
    };
    help = earlier->help;
    std::erase_if(flags_, [&](const Flag& flag) { return flag.name == name; });
  }
  flags_.push_back({std::move(name), std::move(placeholder), std::move(default_text),
                    std::move(set), std::move(help)});
}

void FlagSet::add(std::string name, std::string& value, std::string help) {
  const auto parse = [](std::string_view text) { return Result<std::string>(text); };
  add(std::move(name), "TEXT", value, store(value, parse), std::move(help));
}

void FlagSet::add(std::string name, bool& value, std::string help) {
  add(std::move(name), "", value ? "true" : "", store(value, parse_boolean), std::move(help));
  flags_.back().kind = Kind::kSwitch;
}

void FlagSet::add(std::string name, std::optional<bool>& value, std::string help) {
  add(std::move(name), "", "", store(value, parse_boolean), std::move(help));
  flags_.back().kind = Kind::kSwitch;
}

void FlagSet::add(std::string name, int& value, int lowest, int highest, std::string help) {
  const auto parse = [=](std::string_view text) -> Result<int> {
    const auto number = parse_integer(text);
    if (number && *number >= lowest && *number <= highest) return static_cast<int>(*number);
    return fail("\"{}\" is not a whole number from {} to {}", printable(text), lowest, highest);
  };
  add(std::move(name), "N", std::to_string(value), store(value, parse), std::move(help));
}

void FlagSet::add(std::string name, Duration& value, std::string help) {
  add(std::move(name), "DURATION", format_duration(value), store(value, parse_duration),
      std::move(help));
}

void FlagSet::add(std::string name, Millicpu& value, std::string help) {
  const auto parse = [](std::string_view text) { return parse_amount(text).map(&Quantity::cpu); };
  add(std::move(name), "CPUS", value.str(), store(value, parse), std::move(help));
}

void FlagSet::add(std::string name, Bytes& value, std::string help) {
  const auto parse = [](std::string_view text) { return parse_amount(text).map(&Quantity::bytes); };
  add(std::move(name), "SIZE", value.str(), store(value, parse), std::move(help));
}

void FlagSet::add(std::string name, std::vector<std::string>& values, std::string help) {
  const auto append = [&values](std::string_view text) -> Result<> {
    values.emplace_back(text);
    return {};
  };
  add(std::move(name), "TEXT", "", append, std::move(help));
  flags_.back().kind = Kind::kRepeatable;
}

void FlagSet::add_short_form(char letter) {
  flags_.back().short_form = letter;
}

void FlagSet::mention_command(std::string_view name, std::string_view summary) {
  commands_ += fmt::format("  {:11}{}\n", name, summary);
}

void FlagSet::tolerate(const FlagSet& other) {
  for (const Flag& flag : other.flags_) {
    if (!has(flag.name)) flags_.push_back({.name = flag.name, .set = ignore, .kind = flag.kind});
  }
}

void FlagSet::adopt(const FlagSet& other) {
  for (const Flag& flag : other.flags_) {
    if (!has(flag.name)) flags_.push_back({.name = flag.name, .set = flag.set, .kind = flag.kind});
  }
}

bool FlagSet::has(std::string_view name) const {
  return find(name) != nullptr;
}

const FlagSet::Flag* FlagSet::find(std::string_view name) const {
  const auto found = std::find_if(flags_.begin(), flags_.end(), [&](const Flag& flag) {
    return flag.name == name || (name.size() == 1 && name[0] == flag.short_form);
  });
  return found != flags_.end() ? &*found : nullptr;
}

std::string FlagSet::suggest(std::string_view name, std::string_view prefix) const {
  std::vector<std::string> names;
  for (const Flag& flag : flags_) names.push_back(flag.name);
  const auto closest = closest_match(name, names);
  return closest ? fmt::format(" (did you mean {}{}?)", prefix, *closest) : "";
}

Result<FlagSet::Settings> FlagSet::read_command_line(const Arguments& arguments,
                                                     Parsed& parsed) const {
  po::options_description known;
  known.add_options()("help,h", "")("version", "");
  for (const Flag& flag : flags_) {
    known.add_options()(flag.name.c_str(), po::value<std::string>(), "");
  }

  // What Program_options cannot do: a switch takes the next word only if that is true or false,
  // and a value may be empty or look like a flag (--minion-arg --run-proxy=false).
  const auto special_cases = [this](Arguments& rest) -> std::vector<po::option> {
    const std::string word = rest[0];
    const auto equals = word.find('=');
    const std::size_t dashes = word.starts_with("--") ? 2 : word.size() == 2 ? 1 : 0;
    if (dashes == 0 || word[0] != '-') return {};
    const Flag* flag = find(word.substr(dashes, equals - dashes));
    if (flag == nullptr) return {};

    const bool is_switch = flag->kind == Kind::kSwitch;
    const bool takes_next = equals == std::string::npos && rest.size() > 1 &&
                            (!is_switch || rest[1] == "true" || rest[1] == "false");
    if (equals == std::string::npos && !takes_next && !is_switch) return {};
    const std::string value = takes_next                    ? rest[1]
                              : equals != std::string::npos ? word.substr(equals + 1)
                                                            : "true";
    rest.erase(rest.begin(), rest.begin() + (takes_next ? 2 : 1));
    return {po::option(flag->name, {value})};
  };

  std::vector<po::option> options;
  try {
    namespace style = po::command_line_style;
    options = po::command_line_parser(arguments)
                  .options(known)
                  .style(style::unix_style & ~style::allow_guessing)
                  .extra_style_parser(special_cases)
                  .run()
                  .options;
  } catch (const po::unknown_option& error) {
    std::string name = error.get_option_name();
    name = name.substr(0, name.find('='));
    const auto bare = name.substr(std::min(name.find_first_not_of('-'), name.size()));
    return fail("unknown flag {}{}", printable(name), suggest(bare, "--"));
  } catch (const po::error& error) {
    return fail("{}", error.what());
  }

  Settings settings;
  for (const po::option& option : options) {
    if (option.string_key == "help") {
      parsed.help = true;
    } else if (option.string_key == "version") {
      parsed.version = true;
    } else if (!option.string_key.empty()) {
      settings.push_back({find(option.string_key), option.value.at(0), "--" + option.string_key});
    } else if (operands_.empty()) {
      return fail("unexpected argument \"{}\"", printable(option.value.at(0)));
    } else {
      parsed.operands.push_back(option.value.at(0));
    }
  }
  return settings;
}

FlagSet::Settings FlagSet::read_environment() const {
  Settings settings;
  for (const Flag& flag : flags_) {
    std::string variable = "MINION_" + flag.name;
    for (char& letter : variable) {
      letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    }
    if (auto value = environment_variable(variable); !value.empty()) {
      settings.push_back({&flag, std::move(value), variable});
    }
  }
  return settings;
}

Result<FlagSet::Settings> FlagSet::read_config(const std::string& path) const {
  const auto document = read_yaml_file(path);
  if (!document) return fail(document.error(), "--config");
  if (document->value && document->value.type() != JsonView::Type::kObject) {
    return fail("{} must map flags' names to their values, as in \"log-level: debug\"", path);
  }
  Settings settings;
  for (const auto& [key, value] : document->value.members()) {
    const auto origin =
        fmt::format("{}, line {}: {}", path, document->line_of(key), printable(key));
    const Flag* flag = find(key);
    if (flag == nullptr || flag->name == "config") {
      const auto bare = key.substr(key.starts_with("--") ? 2 : 0);
      return fail("{}: unknown key{}", origin, flag == nullptr ? suggest(bare, "") : "");
    }
    const bool is_list = value.type() == JsonView::Type::kArray && flag->kind == Kind::kRepeatable;
    int index = 0;
    for (const JsonView item : is_list ? value.items() : std::vector{value}) {
      if (item.type() == JsonView::Type::kArray || item.type() == JsonView::Type::kObject) {
        return fail("{}: it takes a single value", origin);
      }
      // A switch may be "yes", but a host named "no" and a version 1.10 must stay as written.
      const std::string at = is_list ? fmt::format("{}[{}]", key, index++) : std::string(key);
      std::string text =
          flag->kind == Kind::kSwitch ? item.string(item.dump()) : document->as_written(at, item);
      if (text.ends_with('\n')) text.pop_back();  // YAML's | and > add it.
      if (text.find('\0') != std::string::npos) return fail("{}: it has a NUL character", origin);
      if (item) settings.push_back({flag, std::move(text), origin});
    }
  }
  return settings;
}

Result<FlagSet::Parsed> FlagSet::parse(const Arguments& arguments) const {
  Parsed parsed;
  auto settings = read_command_line(arguments, parsed);
  if (!settings) return fail(settings.error());
  if (parsed.help || parsed.version) return parsed;

  std::string config;
  // Applies the settings of the flags that no stronger source has set.
  const auto apply = [&](const Settings& source, bool is_file) -> Result<> {
    const auto overridden = parsed.given;
    for (const Setting& setting : source) {
      if (overridden.contains(setting.flag->name)) continue;
      if (auto set = setting.flag->set(setting.value); !set) {
        return fail(set.error(), "{}", setting.origin);
      }
      const bool is_config = setting.flag->name == "config";
      if (is_config) config = setting.value;
      parsed.resolved.push_back(
          fmt::format("--{}={}", setting.flag->name, is_config ? "" : setting.value));
      parsed.given.insert(setting.flag->name);
      if (!is_file) parsed.overrides[setting.flag->name].push_back(setting.value);
    }
    return {};
  };
  auto applied = apply(*settings, false);
  if (applied) applied = apply(read_environment(), false);
  if (applied && !config.empty()) {
    applied = read_config(config).and_then([&](const Settings& file) { return apply(file, true); });
  }
  if (!applied) return fail(applied.error());
  return parsed;
}

tl::expected<FlagSet::Parsed, int> FlagSet::parse_or_exit_code(const Arguments& arguments) const {
  auto parsed = parse(arguments);
  if (!parsed) {
    fmt::print(stderr, "{0}: {1}; see '{0} --help'\n", command_, parsed.error().message);
    return tl::unexpected<int>(kExitUsage);
  }
  if (!parsed->help && !parsed->version) return std::move(*parsed);
  fmt::print("{}",
             parsed->help ? help() : fmt::format("{} {}\n", split(command_, ' ')[0], version()));
  return tl::unexpected<int>(0);
}

std::string FlagSet::help() const {
  std::string text = fmt::format("usage: {} [FLAG...]{}{}\n\n{}\n{}Flags:\n", command_,
                                 operands_.empty() ? "" : " ", operands_, wrap(summary_, ""),
                                 commands_.empty() ? "" : "Commands:\n" + commands_ + "\n");
  auto sorted = flags_;
  std::sort(sorted.begin(), sorted.end(),
            [](const Flag& a, const Flag& b) { return a.name < b.name; });
  for (const Flag& flag : sorted) {
    if (flag.help.empty()) continue;
    text += flag.short_form != 0 ? fmt::format("  -{}, --", flag.short_form) : "  --";
    text += flag.name + (flag.placeholder.empty() ? "" : "=" + flag.placeholder);
    text += flag.default_text.empty() ? "\n" : fmt::format("  (default {})\n", flag.default_text);
    text += wrap(flag.help, "      ");
  }
  return text +
         "\nEach flag may also be set in the environment: --log-level as MINION_LOG_LEVEL.\n";
}

}  // namespace minion
