// Which workers the gateways have ejected. No watch reports that, and a gateway may write nothing,
// so one replica of each layout is asked in turn.
#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>

#include "base/mutex.h"
#include "controller/cached.h"
#include "kube/informer.h"

namespace relayout::controller {

// Thread-safe. Layouts go by their layout_key().
class EjectionWatch {
 public:
  // Notes which gateway to ask, among these children, and gives its last answer.
  Ejected follow(const std::string& key, const std::vector<kube::ObjectPtr>& children);

  void run(const std::function<void(const std::string& key)>& on_change,
           const std::stop_token& stop);

 private:
  struct Gateway {
    std::string url;
    Ejected ejected;
  };

  std::map<std::string, Gateway> copy() const;
  // True if that is news.
  bool store(const std::string& key, const Ejected& ejected);

  mutable Mutex mutex_;
  std::map<std::string, Gateway> gateways_ GUARDED_BY(mutex_);
};

}  // namespace relayout::controller
