// Users converse without pause for a fixed time.
#include "bench/suites/chat.h"

#include <algorithm>

#include "bench/answer_room.h"
#include "bench/answers.h"

namespace relayout::bench {
namespace {

struct Topic {
  Conversation conversation;
  std::optional<int64_t> document_tokens;
  // Of the prompt so far, where the document was sized in the server's tokens.
  std::optional<int64_t> expected_tokens;
};

// What each user's n-th conversation is about.
struct Topics {
  std::function<Topic(int users, int user, uint64_t number)> at;
  Json plan;
};

Topics document_topics(const api::ChatSuite& suite, PromptSources& sources) {
  const int largest = largest_of(suite.documents);
  const auto sized =
      suite.corpus ? sources.corpus(*suite.corpus, largest) : sources.prose(Route::kChat, largest);
  const auto at = [&suite, sized, seed = sources.seed()](int users, int user, uint64_t number) {
    const PlannedDocument document = plan_document(seed, suite.documents, users, user, number);
    Topic topic{.document_tokens = document.tokens};
    for (int turn = 0; turn < suite.turns; ++turn) {
      std::string text;
      const std::string_view asked = plan_question(document.position, turn);
      if (turn == 0) {
        text = sized->corpus.cut(document.position, document.tokens) + "\n\n";
        topic.expected_tokens = sized->expected_tokens(text, document.tokens);
        if (topic.expected_tokens) *topic.expected_tokens += fewest_tokens_in(asked);
      }
      text += asked;
      topic.conversation.script.emplace_back().push_back(
          {{"role", "user"}, {"content", std::move(text)}});
    }
    return topic;
  };
  return {at, {{"text", sized->identity}, {"documents", suite.documents}}};
}

Topics recorded_topics(const api::ChatSuite& suite, PromptSources& sources) {
  const auto recording = sources.conversations(*suite.conversations);
  const auto at = [&suite, recording](int users, int user, uint64_t number) {
    const auto& all = recording->conversations;
    const auto& [script, tools] = all[(number * users + user) % all.size()];
    const auto turns = std::min<ptrdiff_t>(std::ssize(script), suite.turns);
    return Topic{{Script(script.begin(), script.begin() + turns), tools}};
  };
  return {at, {{"conversations", recording->identity}}};
}

void put_before(const std::string& prefix, Json& content) {
  if (content.is_string()) {
    content.get_ref<std::string&>().insert(0, prefix);
  } else {
    content.insert(content.begin(), Json{{"type", "text"}, {"text", prefix}});
  }
}

class ChatUser {
 public:
  ChatUser(const api::ChatSuite& suite, const Topics& topics, AnswerRoom& room, int users, int user,
           Salt salt)
      : suite_(suite), topics_(topics), room_(room), users_(users), user_(user), salt_(salt) {}

  Prompt next(const Reply* previous) {
    constexpr int kBadRequest = 400;
    if (previous && previous->status == kBadRequest) room_.note_refusal();
    // A conversation whose answer was invalid is abandoned, as its history has a hole.
    if (!previous || !previous->valid() || !go_on(*previous)) begin_conversation();
    for (const Json& message : std::exchange(script()[turn_++], {})) append(message);
    const Json& tools = topic_.conversation.tools;
    return {
        .input = "[" + history_ + "]",
        .max_tokens =
            suite_.max_output_tokens ? suite_.max_output_tokens : room_.limit(most_tokens_),
        .expected_prompt_tokens = topic_.expected_tokens,
        .fields = tools.is_null() ? Json() : Json{{"tools", tools}},
        .session = salt_.with(conversations_).session(),
        .label = fmt::format("user {}, conversation {}, turn {}", user_ + 1, conversations_, turn_),
        .document_tokens = topic_.document_tokens,
        .follow_up = turn_ > 1};
  }

 private:
  Script& script() { return topic_.conversation.script; }

  // False if the conversation has no further turn, or no room for one.
  bool go_on(const Reply& previous) {
    if (turn_ == script().size()) return false;
    const std::vector<Json>& turn = script()[turn_];
    const results::RequestRecord& last = previous.record;
    // No token is shorter than a byte.
    const int64_t so_far =
        last.prompt_tokens + std::min(last.output_tokens, std::ssize(previous.answer));
    const std::string added = dump(turn);
    most_tokens_ = so_far + std::ssize(added);
    if (!room_.holds(so_far + fewest_tokens_in(added))) return false;
    // A recorded tool call stands in for the model's answer, as its results belong to it.
    if (turn.front()["role"] != "assistant")
      append({{"role", "assistant"}, {"content", previous.answer}});
    if (topic_.expected_tokens) {
      *topic_.expected_tokens += fewest_tokens_in(previous.answer) +
                                 fewest_tokens_in(dig_string(turn.front(), {"content"}));
    }
    return true;
  }

  void begin_conversation() {
    topic_ = topics_.at(users_, user_, conversations_++);
    put_before(salt_.with(conversations_).prefix(), script().front().front()["content"]);
    history_.clear();
    turn_ = 0;
    // A sized document is within a tenth of its size.
    most_tokens_ = topic_.expected_tokens ? *topic_.document_tokens * 11 / 10
                                          : std::ssize(dump(script().front())) +
                                                std::ssize(dump(topic_.conversation.tools));
  }

  void append(const Json& message) {
    if (!history_.empty()) history_ += ',';
    history_ += dump(message);
  }

  const api::ChatSuite& suite_;
  const Topics& topics_;
  AnswerRoom& room_;
  int users_;
  int user_;
  Salt salt_;

  uint64_t conversations_ = 0;
  Topic topic_;
  size_t turn_ = 0;
  std::string history_;      // The JSON of its messages.
  int64_t most_tokens_ = 0;  // Of the next prompt.
};

Measured& measure_chat(const api::ChatSuite& suite, const Topics& topics,
                       const std::shared_ptr<AnswerRoom>& room, int users, Json plan, Rig& rig,
                       Salt salt) {
  std::vector<ChatUser> chat_users;
  for (int user = 0; user < users; ++user) {
    chat_users.emplace_back(suite, topics, *room, users, user, salt.with(user));
  }
  plan.update(
      Json{{"topics", topics.plan},
           {"turns", suite.turns},
           {"warmup", suite.warmup.count()},
           {"window", suite.window.count()},
           {"thinkTime", suite.think_time.count()},
           {"maxOutputTokens", suite.max_output_tokens.value_or(api::kDefaultOutputTokens)}});
  return rig.measure(
      fmt::format("users={}", users), plan,
      {.prompt = [&](const Turn& turn) { return chat_users[turn.user].next(turn.previous); },
       .users = users,
       .think_time = suite.think_time,
       .warmup = suite.warmup,
       .window = suite.window});
}

}  // namespace

void warn_of_short_window(const api::ChatSuite& suite, Measured& measured) {
  const results::Round& round = measured.round;
  std::ranges::move(results::window_warnings(round, suite.warmup, suite.window),
                    std::back_inserter(measured.warnings));
  if (round.valid > 0 && round.answers == 0) {
    measured.warnings.push_back(
        fmt::format("No answer ended inside the window of {}; lengthen window.",
                    format_duration(suite.window)));
  }
}

ChatLoad chat_load(const api::ChatSuite& suite, PromptSources& sources) {
  const Topics topics =
      suite.conversations ? recorded_topics(suite, sources) : document_topics(suite, sources);
  const auto room = std::make_shared<AnswerRoom>(
      suite.max_output_tokens ? std::nullopt : sources.context_length());
  return std::bind_front(measure_chat, std::cref(suite), topics, room);
}

std::vector<Step> steps_of(const api::ChatSuite& suite, PromptSources& sources) {
  const ChatLoad load = chat_load(suite, sources);
  std::vector<Step> steps;
  for (const int users : suite.users) {
    steps.emplace_back([&suite, load, users](Rig& rig, Salt salt) {
      warn_of_short_window(suite, load(users, {{"users", users}}, rig, salt));
    });
  }
  return steps;
}

}  // namespace relayout::bench
