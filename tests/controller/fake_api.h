// An API server in memory, quick enough to repeat a sweep hundreds of times.
#pragma once

#include "tests/controller/test_api.h"

namespace relayout::controller {

class FakeApi : public TestApi {
  kube::Response read(const kube::Request& request, const Target& target) override;
  kube::Response write(const kube::Request& request, const Target& target) override;
};

}  // namespace relayout::controller
