#include "executor/inputs/environment.h"

#include <cctype>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

// Linux refuses to start a program with a longer variable (MAX_ARG_STRLEN), and usually with more
// in all. Stopping there also keeps values that double each other from filling our memory.
constexpr std::size_t kLongestVariable = 128 << 10;
constexpr std::size_t kLargestEnvironment = 2 << 20;

std::string variable_name(std::string_view name) {
  std::string result;
  for (const unsigned char c : name) result += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return result;
}

// Nothing for an optional key that is missing.
Result<std::optional<std::string>> value_of(const kube::EnvVar& variable, const PodContext& context,
                                            const kube::Container& container,
                                            const ConfigData& data, const StringMap& earlier) {
  if (const auto* text = std::get_if<std::string>(&variable.value)) {
    return expand_variables(*text, earlier);
  }
  if (const auto* field = std::get_if<kube::FieldRef>(&variable.value)) {
    return resolve(context, *field);
  }
  if (const auto* resource = std::get_if<kube::ResourceRef>(&variable.value)) {
    return resolve(context, *resource, container.name);
  }
  const auto& ref = std::get<kube::ConfigKeyRef>(variable.value);
  const auto object = find_config(data, ref.object);
  if (!object) return fail(object.error());
  if (*object != nullptr && (*object)->contains(ref.key)) return (*object)->at(ref.key);
  if (ref.object.optional) return std::nullopt;
  const bool is_secret = ref.object.kind == kube::ConfigRef::Kind::kSecret;
  return fail("couldn't find key {} in {} {}/{}", ref.key, is_secret ? "Secret" : "ConfigMap",
              context.pod->meta.ns, ref.object.name);
}

}  // namespace

std::string_view kind_name(const kube::ConfigRef& ref) {
  return ref.kind == kube::ConfigRef::Kind::kSecret ? "secret" : "configmap";
}

Result<const StringMap*> find_config(const ConfigData& data, const kube::ConfigRef& ref) {
  const auto found = data.find({ref.kind, ref.name});
  if (found != data.end()) return &found->second;
  if (ref.optional) return nullptr;
  return fail("{} \"{}\" not found", kind_name(ref), ref.name);
}

ServiceLink decode_service_link(JsonView service) {
  ServiceLink link{kube::decode_meta(service), service["spec"]["clusterIP"].string()};
  link.meta.labels.clear();
  link.meta.annotations.clear();
  if (link.cluster_ip == "None") link.cluster_ip.clear();
  link.ports = service["spec"]["ports"].map([](JsonView port) {
    return ServiceLink::Port{port["name"].string(), port["protocol"].string("TCP"),
                             static_cast<int>(port["port"].integer())};
  });
  return link;
}

void add_service_variables(const kube::Pod& pod, const ServiceLink& service, StringMap& variables) {
  const bool is_api = service.meta.ns == "default" && service.meta.name == "kubernetes";
  const bool is_linked = service.meta.ns == pod.meta.ns && pod.spec.enable_service_links;
  if (service.cluster_ip.empty() || service.ports.empty() || !(is_api || is_linked)) return;

  const std::string prefix = variable_name(service.meta.name);
  const std::string& ip = service.cluster_ip;
  const std::string host = ip.find(':') == std::string::npos ? ip : "[" + ip + "]";
  const auto set = [&](const std::string& suffix, std::string value) {
    // A Service called "kubernetes" in the pod's own namespace wins over the API server's.
    if (is_linked || !variables.contains(prefix + suffix)) {
      variables[prefix + suffix] = std::move(value);
    }
  };
  set("_SERVICE_HOST", ip);
  for (const ServiceLink::Port& port : service.ports) {
    const std::string number = std::to_string(port.port);
    const std::string url = fmt::format("{}://{}:{}", to_lower(port.protocol), host, number);
    if (&port == &service.ports.front()) {
      set("_SERVICE_PORT", number);
      set("_PORT", url);
    }
    if (!port.name.empty()) set("_SERVICE_PORT_" + variable_name(port.name), number);
    const std::string link = fmt::format("_PORT_{}_{}", number, port.protocol);
    set(link, url);
    set(link + "_PROTO", to_lower(port.protocol));
    set(link + "_PORT", number);
    set(link + "_ADDR", ip);
  }
}

std::string expand_variables(std::string_view text, const StringMap& variables) {
  std::string result;
  // A search for the bracket that leads nowhere is not repeated, or long texts would take minutes.
  bool closable = true;
  while (!text.empty()) {
    const bool opens = closable && result.size() <= kLongestVariable && text.starts_with("$(");
    const std::size_t close = opens ? text.find(')') : std::string_view::npos;
    if (opens) closable = close != std::string_view::npos;
    if (text.starts_with("$$")) {
      result += '$';
      text.remove_prefix(2);
    } else if (close != std::string_view::npos) {
      const auto found = variables.find(text.substr(2, close - 2));
      result += found != variables.end() ? found->second : text.substr(0, close + 1);
      text.remove_prefix(close + 1);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

Result<std::vector<std::string>> expand_words(std::vector<std::string> words,
                                              const StringMap& variables) {
  std::size_t total = 0;
  for (std::string& word : words) {
    word = expand_variables(word, variables);
    total += word.size();
    if (total > kLargestEnvironment) {
      return fail("with its variables expanded, the command is longer than 2 MiB");
    }
  }
  return words;
}

std::vector<kube::ConfigRef> config_refs(const kube::Container& container) {
  std::vector<kube::ConfigRef> refs;
  for (const kube::EnvFrom& from : container.env_from) refs.push_back(from.object);
  for (const kube::EnvVar& variable : container.env) {
    if (const auto* ref = std::get_if<kube::ConfigKeyRef>(&variable.value)) {
      refs.push_back(ref->object);
    }
  }
  return refs;
}

Result<StringMap> build_environment(const PodContext& context, const kube::Container& container,
                                    const ConfigData& data, StringMap variables) {
  std::size_t total = 0;
  const auto set = [&](const std::string& name, const std::string& value) -> Result<> {
    total += name.size() + value.size();
    if (value.find('\0') != std::string::npos) return fail("variable {} holds a NUL byte", name);
    if (name.size() + value.size() + 2 > kLongestVariable) {
      return fail("variable {} is longer than the 128 KiB that Linux allows", name);
    }
    if (total > kLargestEnvironment) return fail("the variables add up to more than 2 MiB");
    variables[name] = value;
    return {};
  };

  for (const kube::EnvFrom& from : container.env_from) {
    const auto object = find_config(data, from.object);
    if (!object) return fail(object.error());
    if (*object == nullptr) continue;
    for (const auto& [key, value] : **object) {
      if (const auto done = set(from.prefix + key, value); !done) return fail(done.error());
    }
  }
  for (const kube::EnvVar& variable : container.env) {
    const auto value = value_of(variable, context, container, data, variables);
    if (!value) return fail(value.error());
    if (!*value) continue;
    if (const auto done = set(variable.name, **value); !done) return fail(done.error());
  }
  return variables;
}

}  // namespace minion::executor
