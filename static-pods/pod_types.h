// The Pod of Kubernetes 1.34, as a table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion::static_pods {

// A type is the name of an object type; "[]T" for a list; "{}T" for a map; "A|B" for one of those
// words; "LOW..HIGH" for a whole number; a format that formats.h knows; or one of "string", "bool",
// "quantity", "portOrName" and "dropped". What is dropped is a server's to set, and is not checked.
struct FieldType {
  std::string name;
  std::string type;
  bool required = false;
  bool names_api_object = false;  // Which a static pod cannot do, as it runs without the server.
};

// The fields of an object type such as "Pod", or null for any other type.
const std::vector<FieldType>* fields_of(std::string_view type);

}  // namespace minion::static_pods
