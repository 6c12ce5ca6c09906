// What the calls about one volume need from the API server. No secret is kept or stored.
#pragma once

#include "executor/pods/config/api_inputs.h"
#include "executor/volumes/csi/driver.h"

namespace minion::executor::csi {

class ApiObjects {
 public:
  explicit ApiObjects(ApiInputs& inputs) : inputs_(inputs) {}

  // It is read again when the last copy is half a minute old.
  Task<Result<DriverSettings>> settings(std::string driver);

  // The publish context of the volume's VolumeAttachment, or nothing unless that is attached.
  Task<Result<std::optional<StringMap>>> attachment(std::string driver, std::string handle,
                                                    std::string node);

  // Empty for a reference without a name.
  Task<Result<StringMap>> secret(kube::CsiVolume::SecretRef reference, std::string pods_namespace);

  // Adds the tokens that the driver asks for to the arguments, and gives their texts. A pod's
  // tokens are used again until they are due for renewal.
  Task<Result<std::vector<std::string>>> add_tokens(std::shared_ptr<const kube::Pod> pod,
                                                    DriverSettings settings,
                                                    VolumeArguments& arguments);
  void forget_tokens(const kube::Uid& pod) { tokens_.erase(pod); }

 private:
  ApiInputs& inputs_;
  std::optional<std::pair<TimePoint, DriverSettings>> settings_;
  std::map<kube::Uid, std::map<std::string, Token>> tokens_;  // By audience.
};

}  // namespace minion::executor::csi
