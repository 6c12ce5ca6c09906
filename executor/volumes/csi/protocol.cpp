// The numbers are those of the fields in csi.proto, and in pluginregistration/v1/api.proto.
#include "executor/volumes/csi/protocol.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "common/base/strings.h"

namespace minion::executor::csi {
namespace {

using FieldNumber = protozero::pbf_tag_type;

class MessageWriter {
 public:
  MessageWriter& number(FieldNumber field, std::int64_t value) {
    if (value != 0) protozero::pbf_writer(bytes_).add_int64(field, value);
    return *this;
  }
  MessageWriter& text(FieldNumber field, const std::string& value) {
    if (!value.empty()) protozero::pbf_writer(bytes_).add_string(field, value);
    return *this;
  }
  MessageWriter& texts(FieldNumber field, const std::vector<std::string>& values) {
    for (const std::string& each : values) text(field, each);
    return *this;
  }
  // Even an empty message is written, since it may say which of several kinds is meant.
  MessageWriter& message(FieldNumber field, const MessageWriter& inner) {
    protozero::pbf_writer(bytes_).add_message(field, inner.bytes_);
    return *this;
  }
  MessageWriter& map(FieldNumber field, const StringMap& entries) {
    for (const auto& [key, value] : entries) {
      message(field, MessageWriter().text(1, key).text(2, value));
    }
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// A field that is absent, or of another type, reads as empty. Each throws for a broken message.
class MessageReader {
 public:
  explicit MessageReader(std::string bytes) : bytes_(std::move(bytes)) {}

  std::int64_t number(FieldNumber field) const {
    std::int64_t value = 0;
    protozero::pbf_reader reader(bytes_);
    while (reader.next(field, protozero::pbf_wire_type::varint)) value = reader.get_int64();
    return value;
  }
  std::vector<std::string> texts(FieldNumber field) const {
    std::vector<std::string> values;
    protozero::pbf_reader reader(bytes_);
    while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
      values.push_back(reader.get_string());
    }
    return values;
  }
  std::string text(FieldNumber field) const {
    const std::vector<std::string> values = texts(field);
    return values.empty() ? "" : values.back();
  }
  MessageReader message(FieldNumber field) const { return MessageReader(text(field)); }
  std::vector<MessageReader> messages(FieldNumber field) const {
    std::vector<MessageReader> all;
    for (std::string& each : texts(field)) all.emplace_back(std::move(each));
    return all;
  }

 private:
  std::string bytes_;
};

template <class T>
Result<T> decode_message(const std::string& message, T (*decode)(const MessageReader&)) {
  try {
    return decode(MessageReader(message));
  } catch (const protozero::exception& error) {
    return fail("its answer cannot be decoded: {}", error.what());
  }
}

MessageWriter encode_capability(const VolumeCapability& capability) {
  MessageWriter writer;
  if (capability.is_block) {
    writer.message(1, MessageWriter());
  } else {
    writer.message(2, MessageWriter()
                          .text(1, capability.fs_type)
                          .texts(2, capability.mount_flags)
                          .text(3, capability.mount_group));
  }
  return writer.message(3, MessageWriter().number(1, static_cast<int>(capability.mode)));
}

Request node_request(std::string_view name, const MessageWriter& writer,
                     const StringMap& secrets = {}) {
  Request request{fmt::format("/csi.v1.Node/{}", name), writer.bytes()};
  for (const auto& [key, value] : secrets) request.secrets.push_back(value);
  return request;
}

// The secret itself, and its pieces between the characters that a driver may escape as it quotes
// it.
std::vector<std::string_view> spellings_of(std::string_view secret) {
  constexpr std::ptrdiff_t kShortestPiece = 3;
  const auto may_be_escaped = [](char each) {
    return each < ' ' || each > '~' ||
           std::string_view("\\\"'<>&").find(each) != std::string_view::npos;
  };
  std::vector<std::string_view> spellings;
  if (!trim(secret).empty()) spellings.push_back(trim(secret));
  for (const auto* begin = secret.begin(); begin != secret.end();) {
    const auto* end = std::find_if(begin, secret.end(), may_be_escaped);
    if (end - begin >= kShortestPiece) spellings.emplace_back(begin, end);
    begin = std::find_if_not(end, secret.end(), may_be_escaped);
  }
  return spellings;
}

}  // namespace

Request get_plugin_info() {
  return {"/pluginregistration.Registration/GetInfo"};
}

Request notify_registration(const Result<>& outcome) {
  return {"/pluginregistration.Registration/NotifyRegistrationStatus",
          MessageWriter()
              .number(1, outcome ? 1 : 0)
              .text(2, outcome ? "" : outcome.error().message)
              .bytes()};
}

Request get_node_info() {
  return node_request("NodeGetInfo", MessageWriter());
}

Request get_capabilities() {
  return node_request("NodeGetCapabilities", MessageWriter());
}

Request stage_volume(const VolumeArguments& volume) {
  return node_request("NodeStageVolume",
                      MessageWriter()
                          .text(1, volume.id)
                          .map(2, volume.publish_context)
                          .text(3, volume.staging_path)
                          .message(4, encode_capability(volume.capability))
                          .map(5, volume.secrets)
                          .map(6, volume.volume_context),
                      volume.secrets);
}

Request unstage_volume(const VolumeArguments& volume) {
  return node_request("NodeUnstageVolume",
                      MessageWriter().text(1, volume.id).text(2, volume.staging_path));
}

Request publish_volume(const VolumeArguments& volume) {
  return node_request("NodePublishVolume",
                      MessageWriter()
                          .text(1, volume.id)
                          .map(2, volume.publish_context)
                          .text(3, volume.staging_path)
                          .text(4, volume.target_path)
                          .message(5, encode_capability(volume.capability))
                          .number(6, volume.read_only ? 1 : 0)
                          .map(7, volume.secrets)
                          .map(8, volume.volume_context),
                      volume.secrets);
}

Request unpublish_volume(const VolumeArguments& volume) {
  return node_request("NodeUnpublishVolume",
                      MessageWriter().text(1, volume.id).text(2, volume.target_path));
}

Request get_volume_stats(const VolumeArguments& volume) {
  return node_request(
      "NodeGetVolumeStats",
      MessageWriter().text(1, volume.id).text(2, volume.target_path).text(3, volume.staging_path));
}

Request expand_volume(const VolumeArguments& volume, Bytes size) {
  return node_request("NodeExpandVolume",
                      MessageWriter()
                          .text(1, volume.id)
                          .text(2, volume.target_path)
                          .message(3, MessageWriter().number(1, size.count))
                          .text(4, volume.staging_path)
                          .message(5, encode_capability(volume.capability))
                          .map(6, volume.secrets),
                      volume.secrets);
}

Result<PluginInfo> decode_plugin_info(const std::string& message) {
  return decode_message<PluginInfo>(message, [](const MessageReader& info) {
    return PluginInfo{info.text(1), info.text(2), info.text(3), info.texts(4)};
  });
}

Result<NodeInfo> decode_node_info(const std::string& message) {
  return decode_message<NodeInfo>(message, [](const MessageReader& answer) {
    NodeInfo info{answer.text(1), answer.number(2)};
    for (const MessageReader& segment : answer.message(3).messages(1)) {
      info.topology[segment.text(1)] = segment.text(2);
    }
    return info;
  });
}

Result<Capabilities> decode_capabilities(const std::string& message) {
  return decode_message<Capabilities>(message, [](const MessageReader& answer) {
    std::vector<std::int64_t> types;
    for (const MessageReader& each : answer.messages(1)) types.push_back(each.message(1).number(1));
    const auto has = [&](int type) { return std::ranges::count(types, type) > 0; };
    return Capabilities{.stages = has(1),
                        .gives_usage = has(2),
                        .expands = has(3),
                        .knows_single_node_modes = has(5),
                        .takes_mount_group = has(6)};
  });
}

Result<VolumeUsage> decode_volume_stats(const std::string& message) {
  return decode_message<VolumeUsage>(message, [](const MessageReader& answer) {
    constexpr int kUnitBytes = 1;
    constexpr int kUnitInodes = 2;
    VolumeUsage usage;
    for (const MessageReader& each : answer.messages(1)) {
      const VolumeUsage::Counts counts{each.number(1), each.number(2), each.number(3)};
      if (each.number(4) == kUnitBytes) usage.bytes = counts;
      if (each.number(4) == kUnitInodes) usage.inodes = counts;
    }
    return usage;
  });
}

// All are found before any is replaced, since one secret may be a part of another.
std::string without_secrets(std::string text, const Request& request) {
  std::vector<bool> hidden(text.size());
  for (const std::string& secret : request.secrets) {
    for (const std::string_view word : spellings_of(secret)) {
      for (auto at = text.find(word); at < text.size(); at = text.find(word, at + word.size())) {
        std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), word.size(), true);
      }
    }
  }
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!hidden[at]) shown += text[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) shown += "***";
  }
  return shown;
}

}  // namespace minion::executor::csi
