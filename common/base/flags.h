// A command's flags. Each may come from, in order of precedence: the command line, as --name=value
// or --name value; the environment, as MINION_NAME; the YAML file given by --config.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion {

using Arguments = std::vector<std::string>;

class FlagSet {
 public:
  using Setter = std::function<Result<>(std::string_view value)>;

  // `command` is "minion run"; `operands` is "PATH...", or nothing if the command takes none.
  FlagSet(std::string command, std::string operands, std::string summary);

  // The variable's present value is the default. It must outlive parse(). Help is one sentence.
  // A name that is added twice sets both variables, and keeps its first help.
  void add(std::string name, std::string& value, std::string help);
  void add(std::string name, bool& value, std::string help);
  void add(std::string name, std::optional<bool>& value, std::string help);
  void add(std::string name, int& value, int lowest, int highest, std::string help);
  void add(std::string name, Duration& value, std::string help);
  void add(std::string name, Millicpu& value, std::string help);
  void add(std::string name, Bytes& value, std::string help);
  void add(std::string name, std::vector<std::string>& values, std::string help);  // Repeatable.
  void add(std::string name, std::string placeholder, std::string default_text, Setter set,
           std::string help);

  // Gives the flag that was added last a one-letter form too.
  void add_short_form(char letter);

  // For the help of a program that has commands besides.
  void mention_command(std::string_view name, std::string_view summary);

  // Lets commands that share a configuration file accept each other's flags, without showing them.
  void tolerate(const FlagSet& other);

  // The same, but those flags set their variables.
  void adopt(const FlagSet& other);

  bool has(std::string_view name) const;

  struct Parsed {
    Arguments operands;
    bool help = false;
    bool version = false;
    std::set<std::string, std::less<>> given;  // The flags that were set, from any source.
    // The values of those that the command line or the environment has set, by their names.
    std::map<std::string, Arguments, std::less<>> overrides;
    Arguments resolved;  // Flags that give the same settings without reading --config.
  };
  Result<Parsed> parse(const Arguments& arguments) const;

  // Parses for a command's main(). The error is an exit code, after --help, --version or a
  // mistake, each of which has been printed.
  tl::expected<Parsed, int> parse_or_exit_code(const Arguments& arguments) const;

  std::string help() const;

 private:
  enum class Kind { kValue, kSwitch, kRepeatable };
  struct Flag {
    std::string name;
    std::string placeholder;
    std::string default_text;
    Setter set;
    std::string help;  // Empty for a tolerated flag.
    Kind kind = Kind::kValue;
    char short_form = 0;
  };
  struct Setting;
  using Settings = std::vector<Setting>;

  const Flag* find(std::string_view name) const;
  std::string suggest(std::string_view name, std::string_view prefix) const;
  Result<Settings> read_command_line(const Arguments& arguments, Parsed& parsed) const;
  Settings read_environment() const;
  Result<Settings> read_config(const std::string& path) const;

  std::string command_;
  std::string operands_;
  std::string summary_;
  std::string commands_;
  std::vector<Flag> flags_;
};

}  // namespace minion
