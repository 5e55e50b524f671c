#include "http/wire.h"

#include <algorithm>
#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <charconv>
#include <limits>
#include <utility>

namespace relayout::http {
namespace {

constexpr uint32_t kMaxChunkOverhead = 16 << 10;  // extensions and trailers

// Beast checks the syntax; this keeps views of what it finds.
template <bool kIsRequest>
class HeadParser final : public boost::beast::http::basic_parser<kIsRequest> {
 public:
  HeadParser(std::string_view text, Head& head) : text_(text), head_(head) {}

  bool parse() {
    head_.fields.clear();
    this->header_limit(std::numeric_limits<uint32_t>::max());
    this->body_limit(std::numeric_limits<uint64_t>::max());
    Code error;
    const size_t used = this->put(boost::asio::const_buffer(text_.data(), text_.size()), error);
    if (error || used != text_.size() || !this->is_header_done() || unclear_) return false;
    if (transfer_codings_ > 0 && (head_.http10 || !this->chunked())) return false;
    head_.keep_alive = this->keep_alive();
    if (this->chunked()) {
      head_.body = BodyFraming::chunked();
    } else if (const auto length = this->content_length()) {
      head_.body = BodyFraming::of_length(*length);
    } else {
      head_.body = kIsRequest ? BodyFraming() : BodyFraming::until_close();
    }
    return true;
  }

 private:
  using Code = boost::beast::error_code;
  using View = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb, View method, View target, int version,
                       Code&) override {
    head_.method = method;
    head_.target = target;
    head_.http10 = version < 11;
  }

  void on_response_impl(int status, View reason, int version, Code&) override {
    head_.status = status;
    head_.reason = reason;
    head_.http10 = version < 11;
  }

  void on_field_impl(boost::beast::http::field field, View name, View value, Code&) override {
    // A value outside the text was folded over several lines, which RFC 9112 lets us refuse.
    const bool folded = !value.empty() && (std::less()(value.data(), text_.data()) ||
                                           std::less()(&text_.back(), value.data()));
    if (field == boost::beast::http::field::transfer_encoding) {
      unclear_ |= ++transfer_codings_ > 1 || !equals_ignoring_case(value, "chunked");
    }
    unclear_ |= folded;
    head_.fields.push_back({name, value});
  }

  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  size_t on_body_impl(View, Code&) override { return 0; }
  void on_chunk_header_impl(uint64_t, View, Code&) override {}
  size_t on_chunk_body_impl(uint64_t, View, Code&) override { return 0; }
  void on_finish_impl(Code&) override {}

  std::string_view text_;
  Head& head_;
  int transfer_codings_ = 0;
  bool unclear_ = false;
};

// Where the first blank line ends. Bare line feeds count, so that the parser can refuse them.
size_t find_head_end(std::string_view text, size_t from) {
  for (size_t at = text.find('\n', from); at != text.npos; at = text.find('\n', at + 1)) {
    if (text.substr(at + 1).starts_with(kLineEnd)) return at + 3;
    if (text.substr(at + 1).starts_with('\n')) return at + 2;
  }
  return text.npos;
}

}  // namespace

BodyFraming BodyFraming::of_length(uint64_t length) {
  BodyFraming framing;
  framing.remaining_ = length;
  framing.state_ = length == 0 ? State::kDone : State::kContent;
  return framing;
}

BodyFraming BodyFraming::chunked() {
  BodyFraming framing;
  framing.chunked_ = true;
  framing.state_ = State::kSizeStart;
  return framing;
}

BodyFraming BodyFraming::until_close() {
  BodyFraming framing;
  framing.state_ = State::kUntilClose;
  return framing;
}

std::string_view BodyFraming::take(std::string_view& input) {
  if (state_ == State::kUntilClose) return std::exchange(input, input.substr(input.size()));
  while (wants(input) && state_ != State::kContent) {
    state_ = ++overhead_ > kMaxChunkOverhead ? State::kFailed : after(input.front());
    input.remove_prefix(1);
  }
  if (!wants(input)) return {};
  const std::string_view content = input.substr(0, remaining_);
  input.remove_prefix(content.size());
  remaining_ -= content.size();
  overhead_ = 0;
  if (remaining_ == 0) state_ = chunked_ ? State::kContentCr : State::kDone;
  return content;
}

BodyFraming::State BodyFraming::after(char c) {
  using enum State;
  const auto expect = [c](char wanted, State next) { return c == wanted ? next : kFailed; };
  const auto rest_of_line = [c](State same, State at_end) {
    return c == '\r' ? at_end : c == '\n' ? kFailed : same;
  };
  switch (state_) {
    case kSizeStart:
    case kSize:
      if (unsigned digit = 0; std::from_chars(&c, &c + 1, digit, 16).ec == std::errc()) {
        remaining_ = remaining_ * 16 + digit;
        return remaining_ >> 56 == 0 ? kSize : kFailed;
      }
      if (state_ == kSizeStart) return kFailed;
      return c == ';' || c == ' ' || c == '\t' ? kExtension : expect('\r', kSizeLf);
    case kExtension:
      return rest_of_line(kExtension, kSizeLf);
    case kSizeLf:
      return expect('\n', remaining_ == 0 ? kTrailerStart : kContent);
    case kContentCr:
      return expect('\r', kContentLf);
    case kContentLf:
      return expect('\n', kSizeStart);
    case kTrailerStart:
      return rest_of_line(kTrailer, kLastLf);
    case kTrailer:
      return rest_of_line(kTrailer, kTrailerLf);
    case kTrailerLf:
      return expect('\n', kTrailerStart);
    case kLastLf:
      return expect('\n', kDone);
    default:
      return state_;
  }
}

Headers Head::copy_fields() const {
  Headers headers;
  headers.reserve(fields.size());
  for (const auto& [name, value] : fields)
    headers.push_back({std::string(name), std::string(value)});
  return headers;
}

bool Head::expects_continue() const {
  return !http10 && equals_ignoring_case(find("Expect"), "100-continue");
}

std::optional<std::string_view> HeadBuffer::take(std::string_view& input) {
  const size_t held = partial_.size();
  // Some clients send a spare line end after a body.
  if (held == 0) input.remove_prefix(std::min(input.find_first_not_of(kLineEnd), input.size()));
  const std::string_view text = held == 0 ? input : std::string_view(partial_ += input);
  const size_t end = find_head_end(text, held - std::min<size_t>(held, 2));
  if (end == text.npos) {
    if (held == 0) partial_ = input;
    input = {};
    return std::nullopt;
  }
  input.remove_prefix(end - held);
  return text.substr(0, end);
}

bool parse_request_head(std::string_view text, Head& head) {
  return HeadParser<true>(text, head).parse();
}

bool parse_response_head(std::string_view text, bool answers_head_request, Head& head) {
  if (!HeadParser<false>(text, head).parse()) return false;
  if (answers_head_request || head.status < 200 || head.status == 204 || head.status == 304) {
    head.body = BodyFraming();
  }
  return true;
}

std::string chunk_header(size_t size) {
  std::array<char, 2 * sizeof size> digits;
  char* const end = std::to_chars(digits.begin(), digits.end(), size, 16).ptr;
  return std::string(digits.begin(), end).append(kLineEnd);
}

void append_chunk(std::string& out, std::string_view content) {
  out.append(chunk_header(content.size())).append(content).append(kLineEnd);
}

}  // namespace relayout::http
