#include "static-pods/manifest.h"

#include "pods.h"
#include "static-pods/limits.h"
#include "static-pods/node_pod.h"

namespace minion::static_pods {

TEST(Manifests, ABackupNeverReplacesItsOriginal) {
  const ManifestSet reading = read_manifests({{"web.yaml", pod_yaml("web", "v2")},
                                              {"web.yaml.backup", pod_yaml("web")},
                                              {"web.yaml~", pod_yaml("web")},
                                              {"#web.yaml#", pod_yaml("web")},
                                              {"README.md", "# Pods\n\nSome: words: here"},
                                              {"db", pod_yaml("db")}});
  EXPECT_EQ(pods_of(reading.manifests), "db=v1 web=v2");
  EXPECT_EQ(lines_of(reading.problems),
            "warning: #web.yaml#: ignored, as it is an editor's copy of web.yaml\n"
            "warning: web.yaml.backup: ignored, as the pod default/web is also in web.yaml\n"
            "warning: web.yaml~: ignored, as it is an editor's copy of web.yaml");
  EXPECT_EQ(reading.files.size(), 2U);
}

TEST(Manifests, ABackupDoesNotStandInForABrokenOriginal) {
  const ManifestSet reading =
      read_manifests({{"web.yaml", "a: ["}, {"web.yaml.old", pod_yaml("web")}});
  EXPECT_EQ(pods_of(reading.manifests), "");
  EXPECT_TRUE(contains(lines_of(reading.problems), "it looks like a backup of web.yaml"));
}

TEST(Manifests, OfTwoFilesWithOnePodTheOneInUseWins) {
  const Files files = {{"a.yaml", pod_yaml("web", "a")}, {"b.yaml", pod_yaml("web", "b")}};
  EXPECT_EQ(pods_of(read_manifests(files).manifests), "web=a");
  const ManifestSet reading = read_manifests(files, {"b.yaml"});
  EXPECT_EQ(pods_of(reading.manifests), "web=b");
  EXPECT_TRUE(contains(lines_of(reading.problems),
                       "error: a.yaml, line 1: the pod default/web is also in b.yaml"));
}

TEST(Manifests, AFileSavedOnWindowsGivesThePlainPod) {
  const Json plain = read_one(pod_yaml("web")).manifests.at(0).json;
  for (const std::string& text : {pod_yaml("web"), plain.dump_indented()}) {
    const std::string crlf = join(split(text, '\n'), "\r\n");
    std::string utf16 = "\xFF\xFE";
    for (const char letter : crlf) utf16 += {letter, '\0'};
    EXPECT_EQ(read_one("\uFEFF" + crlf).manifests.at(0).json.dump(), plain.dump());
    EXPECT_EQ(read_one(utf16).manifests.at(0).json.dump(), plain.dump());
  }
}

TEST(Manifests, EveryDocumentCounts) {
  const ManifestSet reading =
      read_one(pod_yaml("a") + "--- # note\n# only a comment\n---\n" + pod_yaml("b") + "---\n");
  EXPECT_EQ(pods_of(reading.manifests), "a=v1 b=v1");
  EXPECT_EQ(reading.manifests.at(1).line, 12);
  EXPECT_EQ(lines_of(reading.problems), "");
}

TEST(Manifests, ListsAreOpened) {
  const ManifestSet reading = read_one(R"(apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: &spec {containers: [{name: c, image: i}]}}
- {apiVersion: v1, kind: PodList, items: [{metadata: {name: b}, spec: *spec}]}
)");
  EXPECT_EQ(pods_of(reading.manifests), "a=i b=i");
}

TEST(Manifests, AFileWithAnErrorGivesNoPods) {
  const ManifestSet reading = read_manifests(
      {{"all.yaml", pod_yaml("a") + "---\napiVersion: v1\nkind: Service\nmetadata: {name: s}\n"},
       {"other.yaml", pod_yaml("b")}});
  EXPECT_EQ(pods_of(reading.manifests), "b=v1");
  EXPECT_EQ(lines_of(reading.problems),
            "error: all.yaml, line 11: kind: Service \"s\" cannot be a static pod; only a Pod can");
}

TEST(Manifests, QuantitiesHaveKubernetesValues) {
  const auto limits = [](std::string_view resource, std::string_view text) {
    const ManifestSet reading = read_one(
        pod_yaml("web") + fmt::format("    resources: {{limits: {{{}: {}}}}}", resource, text));
    return reading.manifests.at(0).pod().spec.containers.at(0).limits;
  };
  for (const auto& [text, bytes] :
       std::vector<std::pair<std::string, std::int64_t>>{{"129e6", 129'000'000},
                                                         {"'129e6'", 129'000'000},
                                                         {"1e3", 1000},
                                                         {"1E", 1'000'000'000'000'000'000},
                                                         {"1Gi", 1'073'741'824},
                                                         {"128M", 128'000'000},
                                                         {"1288490188800m", 1'288'490'189}}) {
    EXPECT_EQ(limits("memory", text).memory.value().count, bytes) << text;
  }
  EXPECT_EQ(limits("memory", "128M").memory.value().mebibytes_rounded_up(), 123);
  for (const auto& [text, thousandths] : std::vector<std::pair<std::string, int>>{
           {"100m", 100}, {"0.5", 500}, {"'0.5'", 500}, {".3", 300}, {"2", 2000}, {"1e-4", 1}}) {
    EXPECT_EQ(limits("cpu", text).cpu.value().count, thousandths) << text;
  }
}

TEST(Manifests, BooleansAndModesAreYaml11s) {
  const ManifestSet reading = read_one(pod_yaml("web") + R"(    env: [{name: A, value: "yes"}]
  hostNetwork: yes
  volumes: [{name: v, downwardAPI: {defaultMode: 0400}}]
)");
  const kube::PodSpec spec = reading.manifests.at(0).pod().spec;
  EXPECT_TRUE(spec.host_network);
  EXPECT_EQ(std::get<kube::ProjectedVolume>(spec.volumes.at(0).source).default_mode, 256);
  EXPECT_EQ(std::get<std::string>(spec.containers.at(0).env.at(0).value), "yes");
}

TEST(Manifests, AnErrorGivesFileLineFieldAndRemedy) {
  for (const auto& [added, error] : std::vector<std::pair<std::string, std::string>>{
           {"    comand: [sh]",
            R"(spec.containers[0].comand: unknown field (did you mean "command"?))"},
           {"    hostNetwork: true",
            "spec.containers[0].hostNetwork: unknown field (it belongs a level up)"},
           {"    limits: {cpu: 1}",
            R"(spec.containers[0].limits: unknown field (does it belong under "resources"?))"},
           {"    resources: {limits: {memory: 16g}}",
            R"(spec.containers[0].resources.limits.memory: "16g" is not a quantity )"
            R"((did you mean "16G" or "16Gi"?))"},
           {"    env: [{name: A, value: yes}]",
            "spec.containers[0].env[0].value: must be a string, not the boolean yes; put it in "
            "quotes"},
           {"    ports: [{containerPort: '80'}]",
            R"(spec.containers[0].ports[0].containerPort: must be a whole number, not the string )"
            R"("80"; remove the quotes)"},
           {"    volumeMounts: [{name: dta, mountPath: /d}]\n  volumes: [{name: data}]",
            R"(spec.containers[0].volumeMounts[0].name: the pod has no volume named "dta" )"
            R"((did you mean "data"?))"},
           {"  volumes: [{name: v, downwardAPI: {defaultMode: 644}}]",
            "spec.volumes[0].downwardAPI.defaultMode: 644 is not from 0 to 511; a mode in octal "
            "begins with 0, as in 0644, and JSON needs it in decimal, as in 420"},
           {R"(  volumes: [{name: v, hostPath: {path: "/a\0b"}}])",
            R"(spec.volumes[0].hostPath.path: "/a\x00b" must have no NUL character)"},
           {"  restartPolicy: never",
            R"(spec.restartPolicy: "never" is not one of Always, OnFailure, Never )"
            R"((did you mean "Never"?))"}}) {
    EXPECT_EQ(lines_of(read_one(pod_yaml("web") + added).problems),
              "error: web.yaml, line 9: " + error);
  }
}

TEST(Manifests, WhatIsNotAPodIsNamed) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "warning: web.yaml: it is empty"},
           {"words", "this is not a manifest"},
           {"- kind: Pod", "a bare list is not a manifest"},
           {"apiVersion: v1", "kind: is required"},
           {"kind: Pod", "apiVersion: is required"},
           {"Kind: Pod", "did you mean \"kind\""},
           {"kind: pod", "did you mean \"Pod\""},
           {"kind: Pod\napiVersion: apps/v1", "line 2: apiVersion: \"apps/v1\" is not a version"},
           {pod_yaml("a") + "---\n" + pod_yaml("a"), "the pod default/a is also on line 1"}}) {
    const ManifestSet reading = read_one(text);
    EXPECT_TRUE(reading.manifests.empty());
    EXPECT_TRUE(contains(lines_of(reading.problems), error));
  }
}

TEST(Manifests, AFieldThatTheExecutorLacksIsAWarning) {
  const ManifestSet reading =
      read_one(pod_yaml("web") + "  volumes: [{name: v, flocker: {datasetName: d}}]");
  EXPECT_EQ(pods_of(reading.manifests), "web=v1");
  EXPECT_EQ(lines_of(reading.problems),
            "warning: web.yaml, line 9: spec.volumes[0].flocker: Minion does not support this, and "
            "will not run the pod");
}

TEST(Manifests, ProblemsAreCapped) {
  std::string text = pod_yaml("web");
  for (int key = 0; key < 1000; ++key) text += fmt::format("wrong{}: 1\n", key);
  const ManifestSet reading = read_one(text);
  EXPECT_EQ(reading.problems.size(), kMaxProblemsPerFile + 1);
  EXPECT_EQ(reading.problems.back().text, "and 990 more");
}

TEST(Manifests, ASourceHasLimits) {
  EXPECT_EQ(lines_of(read_one(std::string(kMaxFileSize.count + 1, '#')).problems),
            "error: web.yaml: it is larger than 1Mi");

  Files files = {{"b", pod_yaml("last")}};
  for (std::size_t pod = 0; pod < kMaxPods; ++pod) {
    files["a"] += pod_yaml(fmt::format("p{}", pod)) + "---\n";
  }
  const ManifestSet reading = read_manifests(files);
  EXPECT_EQ(reading.manifests.size(), kMaxPods);
  EXPECT_TRUE(contains(lines_of(reading.problems), "error: b: the source is past its limit"));
}

TEST(NodePod, IsNamedAndBoundAsTheKubeletsIs) {
  const Manifest manifest = read_one(pod_yaml("web") + "  priority: 5\n").manifests.at(0);
  const kube::Pod pod = pod_on_node(manifest, "node-1");
  EXPECT_EQ(pod.meta.name, "web-node-1");
  EXPECT_EQ(pod.spec.node_name, "node-1");

  const Json mirror = mirror_pod(manifest, "node-1", kube::Uid("its-uid"));
  EXPECT_EQ(mirror["metadata"]["name"].text(), "web-node-1");
  EXPECT_EQ(mirror["metadata"]["annotations"][kube::kMirrorAnnotation].text(), pod.meta.uid.str());
  EXPECT_EQ(mirror["metadata"]["ownerReferences"].items().at(0)["uid"].text(), "its-uid");
  EXPECT_FALSE(mirror["spec"]["priority"]);
}

// A change of this value would restart every static pod at an upgrade.
TEST(NodePod, ItsUidDependsOnContentAndNodeAlone) {
  const auto uid = [](const Files& files, std::string_view node) {
    return pod_on_node(read_manifests(files).manifests.at(0), node).meta.uid.str();
  };
  const std::string fixed = "b8f65b6777ff84d98b0739b2cd594d0e";
  EXPECT_EQ(uid({{"web.yaml", pod_yaml("web")}}, "node-1"), fixed);
  EXPECT_EQ(uid({{"other.json", R"({"spec": {"containers": [{"image": "v1", "name": "main"}]},
                  "metadata": {"namespace": "default", "name": "web", "uid": "x", "labels": null},
                  "kind": "Pod", "apiVersion": "v1", "status": {"phase": "Running"}})"}},
                "node-1"),
            fixed);
  EXPECT_NE(uid({{"web.yaml", pod_yaml("web")}}, "node-2"), fixed);
  EXPECT_NE(uid({{"web.yaml", pod_yaml("web", "v2")}}, "node-1"), fixed);
}

}  // namespace minion::static_pods
