// libstdc++ fills its cache of narrowed characters without a lock (GCC bug 77704). Threads that
// compile a std::regex at once, as cpp-httplib's do, write the same bytes to it. That is harmless,
// but TSan reports it, so every test program fills the cache before it has threads.
#include <climits>
#include <locale>

namespace {

[[gnu::constructor]] void fill_narrow_cache() {
  const auto& characters = std::use_facet<std::ctype<char>>(std::locale::classic());
  for (int code = CHAR_MIN; code <= CHAR_MAX; ++code) characters.narrow(static_cast<char>(code), 0);
}

}  // namespace
