// Manifests that other projects have published. They are not part of this one, so these tests run
// only where MINION_SHARED_DIR, or else ../shared, has them in a folder named manifests.
#include "common/base/files.h"
#include "common/base/process.h"
#include "pods.h"
#include "static-pods/source.h"

namespace minion::static_pods {

struct PublicManifests : testing::Test {
  void SetUp() override {
    const std::string shared = environment_variable("MINION_SHARED_DIR");
    folder = (shared.empty() ? "../shared" : shared) + "/manifests/";
    if (!path_exists(folder)) GTEST_SKIP() << "there is no " << folder;
  }

  ManifestSet read(const std::string& name) const { return read_source(folder + name).value(); }
  kube::PodSpec spec(const std::string& name) const {
    return read(name).manifests.at(0).pod().spec;
  }

  std::string folder;
};

TEST_F(PublicManifests, PodsAreRead) {
  for (const auto& [file, key] : StringMap{
           {"downward-api-volume-kyaml.yaml", "default/kubernetes-downwardapi-volume-example-2"},
           {"hyperkube-static-etcd.json", "kube-system/k8s-etcd"},
           {"init-containers-kyaml.yaml", "default/init-demo"},
           {"k8sm-static-pod.json", "static-pods/busybox"},
           {"probe-exec-liveness.yaml", "default/liveness-exec"},
           {"probe-tcp-liveness-readiness.yaml", "default/goproxy"},
           {"redis-master-pod.yaml", "default/redis-master"},
           {"static-fluentd-es.yaml", "kube-system/fluentd-elasticsearch"},
           {"static-registry-proxy.yaml", "kube-system/kube-registry-proxy"}}) {
    const ManifestSet reading = read(file);
    ASSERT_FALSE(reading.has_errors()) << lines_of(reading.problems);
    EXPECT_EQ(reading.manifests.at(0).key(), key);
  }
}

TEST_F(PublicManifests, TheirValuesAreRight) {
  EXPECT_EQ(spec("redis-master-pod.yaml").containers.at(0).limits.cpu.value().count, 100);
  EXPECT_EQ(spec("k8sm-static-pod.json").containers.at(0).command.size(), 3U);
  EXPECT_TRUE(spec("hyperkube-static-etcd.json").host_network);
  EXPECT_EQ(spec("static-registry-proxy.yaml").containers.at(0).ports.at(0).host_port, 5000);
  EXPECT_EQ(spec("init-containers-kyaml.yaml").containers.at(0).role, kube::Container::Role::kInit);

  const kube::Container fluentd = spec("static-fluentd-es.yaml").containers.at(0);
  EXPECT_EQ(fluentd.limits.memory.value().count, mebibytes(200).count);
  EXPECT_FALSE(fluentd.limits.cpu);

  const kube::PodSpec downward = spec("downward-api-volume-kyaml.yaml");
  EXPECT_TRUE(contains(downward.containers.at(0).args.at(0), R"('\n')"));
  EXPECT_EQ(std::get<kube::ProjectedVolume>(downward.volumes.at(0).source).parts.size(), 4U);
}

TEST_F(PublicManifests, TheOthersAreRefusedByName) {
  for (const auto& [file, error] :
       StringMap{{"cassandra-service.yaml", "line 2: kind: Service \"cassandra\" cannot be"},
                 {"cassandra-statefulset.yaml", "line 109: kind: StorageClass \"fast\""},
                 {"configmap-pod-kyaml.yaml", "configMapKeyRef: a static pod runs without the API"},
                 {"daemonset.yaml", "kind: DaemonSet"},
                 {"guestbook-all-in-one.yaml", "line 118: kind: Deployment \"frontend\""},
                 {"job-sidecar.yaml", "kind: Job \"myjob\""},
                 {"job.yaml", "kind: Job \"pi\""},
                 {"k8sm-pod-nginx-v1beta3.json", "line 3: apiVersion: \"v1beta3\""}}) {
    const ManifestSet reading = read(file);
    EXPECT_TRUE(reading.manifests.empty()) << file;
    EXPECT_TRUE(contains(lines_of(reading.problems), error));
  }
}

}  // namespace minion::static_pods
