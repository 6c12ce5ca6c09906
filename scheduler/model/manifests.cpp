#include "scheduler/model/manifests.h"

#include <boost/algorithm/string/replace.hpp>

#include "common/base/yaml.h"

namespace minion::scheduler {
namespace {

// The replacements are names and addresses that have been checked, so YAML needs no quotes for
// them.
std::vector<Json> objects_in(std::string_view yaml, const StringMap& replacements) {
  std::string text(yaml);
  for (const auto& [example, value] : replacements) boost::replace_all(text, example, value);
  const auto documents = parse_yaml(text);
  invariant(documents.has_value(), "the built-in manifests are YAML");
  std::vector<Json> objects;
  for (const YamlDocument& document : *documents) objects.push_back(document.value);
  return objects;
}

}  // namespace

std::vector<RbacFile> rbac_files(const Settings& settings) {
  std::vector<RbacFile> files = {
      {"rbac.yaml", objects_in(kRbacYaml, {{Settings().scheduler_name, settings.scheduler_name}})}};
  if (settings.issues_certificates)
    files.push_back({"rbac-certificates.yaml", objects_in(kRbacCertificatesYaml, {})});
  return files;
}

std::vector<Json> coredns_objects(const DnsValues& values) {
  return objects_in(kCorednsYaml, {{"10.96.0.10", values.address},
                                   {"cluster.local", values.domain},
                                   {"default-scheduler", values.scheduler_name},
                                   {"minion.test/coredns:1", Json(values.image).dump()},
                                   {"replicas: 1", "replicas: 2"}});
}

}  // namespace minion::scheduler
