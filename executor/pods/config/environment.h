// A container's environment, and the $(VAR) references to it. No I/O.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "executor/pods/config/downward_api.h"

namespace minion::executor {

// The contents of a ConfigMap or a Secret.
struct ConfigObject {
  StringMap values;
  std::set<std::string> binary_keys;  // A ConfigMap's binaryData, which only volumes take.
  kube::Uid uid;
};

Result<ConfigObject> decode_config_object(kube::ConfigRef::Kind kind, JsonView object);

// An object that does not exist has no entry.
using ConfigData = std::map<std::pair<kube::ConfigRef::Kind, std::string>, ConfigObject>;

// All its values. Fails for a missing object, unless the reference is optional; it is null then.
Result<const StringMap*> find_config(const ConfigData& data, const kube::ConfigRef& ref);

// "configmap" or "secret".
std::string_view kind_name(const kube::ConfigRef& ref);

// As much of a Service as its variables need, since a node holds them all.
struct ServiceLink {
  struct Port {
    std::string name;
    std::string protocol;
    int port = 0;

    bool operator==(const Port&) const = default;
  };
  kube::Meta meta;
  std::string cluster_ip;  // Empty for a headless one.
  std::vector<Port> ports;
};

ServiceLink decode_service_link(JsonView service);

// Services by Meta::key().
using ServiceMap = std::map<std::string, std::shared_ptr<const ServiceLink>>;

// The API server's own Service, which pods of every namespace see.
constexpr std::string_view kApiServiceKey = "default/kubernetes";

// NAME_SERVICE_HOST and its kin, for each Service that the pod is to see.
StringMap service_variables(const kube::Pod& pod, const ServiceMap& services);

// Replaces $(NAME), leaves an unknown name as it is, and reads $$ as $.
std::string expand_variables(std::string_view text, const StringMap& variables);

// The same for a command's words. Fails if they grow beyond what Linux lets a program have.
Result<std::vector<std::string>> expand_words(std::vector<std::string> words,
                                              const StringMap& variables);

// What must be fetched before build_environment() is called.
std::vector<kube::ConfigRef> config_refs(const kube::Container& container);

// The container's own variables, on top of the given ones.
Result<StringMap> build_environment(const PodContext& context, const kube::Container& container,
                                    const ConfigData& data, StringMap variables);

}  // namespace minion::executor
