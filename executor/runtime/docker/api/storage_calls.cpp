#include "executor/runtime/docker/api/storage_calls.h"

namespace minion::executor::docker::api {
namespace {

ImageSummary decode_image_summary(JsonView json) {
  ImageSummary image{json["Id"].string(), json["ParentId"].string()};
  for (const char* field : {"RepoTags", "RepoDigests"}) {
    for (std::string& name : json[field].strings()) {
      if (!name.starts_with("<none>")) image.names.push_back(std::move(name));
    }
  }
  return image;
}

}  // namespace

Task<Result<std::vector<ImageSummary>>> StorageCalls::list_images() {
  const auto json = co_await client_.call(client_.request("GET", "/images/json?all=1"));
  if (!json) co_return fail(json.error());
  co_return json->map(decode_image_summary);
}

Task<Result<std::set<std::string>>> StorageCalls::images_of_containers() {
  const auto json = co_await client_.call(client_.request("GET", "/containers/json?all=1"));
  if (!json) co_return fail(json.error());
  std::set<std::string> ids;
  for (const JsonView container : json->items()) ids.insert(container["ImageID"].string());
  co_return ids;
}

Task<Result<>> StorageCalls::remove_image(std::string name) {
  const std::string path = "/images/" + http::escape(name) + "?noprune=1";
  const auto json = co_await client_.call(client_.request("DELETE", path));
  if (!json && !json.error().is(Refusal::kNotFound)) co_return fail(json.error());
  co_return Result<>();
}

Task<Result<Bytes>> StorageCalls::size_of_writable_layer(std::string container) {
  const std::string path = "/containers/" + http::escape(container) + "/json?size=1";
  const auto json = co_await client_.call(client_.request("GET", path));
  if (!json) co_return fail(json.error());
  co_return Bytes((*json)["SizeRw"].integer());
}

// /system/df would count a shared layer once, but before API 1.42 it also walks every container.
Task<Result<Bytes>> StorageCalls::size_of_images() {
  const auto json = co_await client_.call(client_.request("GET", "/images/json"));
  if (!json) co_return fail(json.error());
  Bytes sum;
  for (const JsonView image : json->items()) sum += Bytes(image["Size"].integer());
  co_return sum;
}

}  // namespace minion::executor::docker::api
