#include "executor/pods/config/environment.h"

#include <cctype>

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

// Linux refuses to start a program with a longer variable (MAX_ARG_STRLEN), and usually with more
// in all.
constexpr std::size_t kLongestVariable = 128 << 10;
constexpr std::size_t kLargestEnvironment = 2 << 20;
// This bound applies before later variables have overridden earlier ones. It keeps values that each
// repeat the last one twice from filling the executor's memory.
constexpr std::size_t kLargestDraft = 2 * kLargestEnvironment;

std::size_t size_of_variables(const StringMap& variables) {
  std::size_t total = 0;
  for (const auto& [name, value] : variables) total += name.size() + value.size();
  return total;
}

std::string variable_name(std::string_view name) {
  std::string result;
  for (const unsigned char c : name) result += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return result;
}

void add_service_variables(const ServiceLink& service, StringMap& variables) {
  const std::string prefix = variable_name(service.meta.name);
  const std::string& ip = service.cluster_ip;
  const std::string host = ip.find(':') == std::string::npos ? ip : "[" + ip + "]";
  const auto set = [&](const std::string& suffix, std::string value) {
    variables[prefix + suffix] = std::move(value);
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

Result<const ConfigObject*> find_object(const ConfigData& data, const kube::ConfigRef& ref) {
  const auto found = data.find({ref.kind, ref.name});
  if (found != data.end()) return &found->second;
  if (ref.optional) return nullptr;
  return fail("{} \"{}\" not found", kind_name(ref), ref.name);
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
  const auto object = find_object(data, ref.object);
  if (!object) return fail(object.error());
  if (*object != nullptr && (*object)->values.contains(ref.key) &&
      !(*object)->binary_keys.contains(ref.key)) {
    return (*object)->values.at(ref.key);
  }
  if (ref.object.optional) return std::nullopt;
  const bool is_secret = ref.object.kind == kube::ConfigRef::Kind::kSecret;
  return fail("couldn't find key {} in {} {}/{}", ref.key, is_secret ? "Secret" : "ConfigMap",
              context.pod->meta.ns, ref.object.name);
}

}  // namespace

std::string_view kind_name(const kube::ConfigRef& ref) {
  return ref.kind == kube::ConfigRef::Kind::kSecret ? "secret" : "configmap";
}

Result<ConfigObject> decode_config_object(kube::ConfigRef::Kind kind, JsonView object) {
  const bool secret = kind == kube::ConfigRef::Kind::kSecret;
  ConfigObject decoded{secret ? StringMap() : object["data"].string_map()};
  decoded.uid = kube::Uid(object["uid"].string());
  for (const auto& [key, value] : object[secret ? "data" : "binaryData"].members()) {
    auto bytes = base64_decode(value.text());
    if (!bytes) return fail(bytes.error(), "key {}", key);
    decoded.values.emplace(key, std::move(*bytes));
    if (!secret) decoded.binary_keys.emplace(key);
  }
  return decoded;
}

Result<const StringMap*> find_config(const ConfigData& data, const kube::ConfigRef& ref) {
  return find_object(data, ref).map(
      [](const ConfigObject* object) { return object != nullptr ? &object->values : nullptr; });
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

StringMap service_variables(const kube::Pod& pod, const ServiceMap& services) {
  // By name, so that a "kubernetes" in the pod's own namespace takes the place of the API server's.
  std::map<std::string_view, const ServiceLink*> linked;
  for (const auto& [key, service] : services) {
    if (service->cluster_ip.empty() || service->ports.empty()) continue;
    if (service->meta.ns == pod.meta.ns && pod.spec.enable_service_links) {
      linked[service->meta.name] = service.get();
    } else if (key == kApiServiceKey) {
      linked.emplace(service->meta.name, service.get());
    }
  }
  StringMap variables;
  for (const auto& entry : linked) add_service_variables(*entry.second, variables);
  return variables;
}

std::string expand_variables(std::string_view text, const StringMap& variables) {
  std::string result;
  // Once a search for a closing bracket has failed, it is not repeated, or a long text would take
  // minutes.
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
  std::size_t total = size_of_variables(variables);
  const auto set = [&](const std::string& name, const std::string& value) {
    const auto [entry, is_new] = variables.try_emplace(name);
    total += (is_new ? name.size() : 0) + value.size();
    total -= std::exchange(entry->second, value).size();
    return total <= kLargestDraft;
  };
  const Failure too_large = fail("the variables add up to more than 2 MiB");

  for (const kube::EnvFrom& from : container.env_from) {
    const auto object = find_object(data, from.object);
    if (!object) return fail(object.error());
    if (*object == nullptr) continue;
    for (const auto& [key, value] : (*object)->values) {
      if (!(*object)->binary_keys.contains(key) && !set(from.prefix + key, value)) return too_large;
    }
  }
  for (const kube::EnvVar& variable : container.env) {
    const auto value = value_of(variable, context, container, data, variables);
    if (!value) return fail(value.error());
    if (*value && !set(variable.name, **value)) return too_large;
  }

  // Only the final values are judged, so that a pod can override one that no program could take.
  for (const auto& [name, value] : variables) {
    if (value.find('\0') != std::string::npos) return fail("variable {} holds a NUL byte", name);
    if (name.size() + value.size() + 2 > kLongestVariable) {
      return fail("variable {} is longer than the 128 KiB that Linux allows", name);
    }
  }
  if (total > kLargestEnvironment) return too_large;
  return variables;
}

}  // namespace minion::executor
