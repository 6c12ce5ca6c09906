#include "scheduler/model/node.h"

#include <algorithm>
#include <cctype>

#include "common/base/strings.h"
#include "common/kube/pod_resources.h"

namespace minion::scheduler {
namespace {

NodeSize decode_node_size(JsonView json) {
  const auto quantity = [&](std::string_view name) {
    return parse_quantity(json[name].text()).value_or(Quantity());
  };
  return {quantity("cpu").cpu(), quantity("memory").bytes(), quantity("ephemeral-storage").bytes()};
}

bool is_letter_or_digit(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0;
}

}  // namespace

std::string Taint::str() const {
  return fmt::format("{}{}{}:{}", key, value.empty() ? "" : "=", value, effect);
}

bool Node::has_taint(std::string_view key) const {
  return std::any_of(taints.begin(), taints.end(),
                     [&](const Taint& taint) { return taint.key == key; });
}

Node decode_node(JsonView object) {
  const JsonView status = object["status"];
  Node node{.meta = kube::decode_meta(object),
            .cordoned = object["spec"]["unschedulable"].boolean(),
            .capacity = decode_node_size(status["capacity"]),
            .allocatable = decode_node_size(status["allocatable"]),
            .extended_capacity = kube::decode_resource_list(status["capacity"]).extended,
            .extended_allocatable = kube::decode_resource_list(status["allocatable"]).extended};
  for (const JsonView taint : object["spec"]["taints"].items()) {
    node.taints.push_back({taint["key"].string(), taint["value"].string(), taint["effect"].string(),
                           taint["timeAdded"].string()});
  }
  for (const JsonView address : status["addresses"].items()) {
    if (address["type"].text() == "InternalIP") node.ip = address["address"].string();
  }
  for (const JsonView condition : status["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    if (type == "Ready") node.ready = condition["status"].text() == "True";
    if (type == "MemoryPressure" || type == "DiskPressure" || type == "PIDPressure") {
      node.pressures.emplace_back(type);
    }
  }
  for (const char* field :
       {"declaredFeatures", "features", "runtimeHandlers", "images", "volumesInUse", "config"}) {
    if (status[field]) node.reported_fields.emplace_back(field);
  }
  return node;
}

bool is_label_text(std::string_view text) {
  const auto allowed = [](char each) {
    return is_letter_or_digit(each) || each == '-' || each == '_' || each == '.';
  };
  return text.empty() ||
         (text.size() <= 63 && is_letter_or_digit(text.front()) &&
          is_letter_or_digit(text.back()) && std::all_of(text.begin(), text.end(), allowed));
}

}  // namespace minion::scheduler
