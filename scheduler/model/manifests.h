// The objects that `init` creates and `doctor` expects. Their files are built into the program.
#pragma once

#include "common/base/json.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

struct RbacFile {
  std::string name;
  std::vector<Json> objects;
};

// The files that a scheduler with these settings needs, with its name in place of the default.
std::vector<RbacFile> rbac_files(const Settings& settings);

// As in docs/examples/coredns.yaml, with these values in place of the example's.
struct DnsValues {
  std::string address;
  std::string domain;
  std::string image;
  std::string scheduler_name;
};
std::vector<Json> coredns_objects(const DnsValues& values);

// The texts of the files.
extern const std::string_view kRbacYaml;
extern const std::string_view kRbacCertificatesYaml;
extern const std::string_view kCorednsYaml;

}  // namespace minion::scheduler
