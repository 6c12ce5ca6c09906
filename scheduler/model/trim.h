// The scheduler holds every pod, claim and Service of the cluster, so it keeps none of their bulk.
#pragma once

#include "scheduler/model/pod.h"

namespace minion::scheduler {

// Drops each annotation of more than 1 KiB that is not Minion's own, such as kubectl's copy of the
// manifest. Shorter ones stay, for plugins.
void drop_long_annotations(kube::Meta& meta);

// Also drops what only the pod's node needs, such as its containers' commands and variables.
void drop_bulk(Pod& pod);

template <class T>
requires std::same_as<decltype(T::meta), kube::Meta>
void drop_bulk(T& object) {
  drop_long_annotations(object.meta);
}

// Gives a decoder for an Informer.
template <class T>
auto trimming(T (*decode)(JsonView)) {
  return [decode](JsonView json) {
    T object = decode(json);
    drop_bulk(object);
    return object;
  };
}

}  // namespace minion::scheduler
