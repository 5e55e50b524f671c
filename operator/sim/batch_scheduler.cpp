#include "sim/batch_scheduler.h"

#include <algorithm>

#include "base/random.h"

namespace relayout::sim {

int64_t BatchScheduler::Sequence::own_tokens() const {
  return int64_t{job.prompt_tokens} + job.output_tokens - std::ssize(pinned()) * kBlockTokens;
}

void BatchScheduler::submit(Job job, Seconds now) {
  // The last token of a prompt is always computed, since it gives the first token of the answer.
  const size_t cacheable = shape_.prefix_cache ? (job.prompt_tokens - 1) / kBlockTokens : 0;
  job.blocks.resize(std::min(job.blocks.size(), cacheable));
  const auto place = job.jumps_queue ? waiting_.begin() : waiting_.end();
  waiting_.insert(place, {.job = std::move(job)});
  if (!step_end_) begin_step(now);
}

void BatchScheduler::cancel(uint64_t id) {
  const auto is_it = [&](const Sequence& sequence) { return sequence.job.id == id; };
  waiting_.remove_if(is_it);
  if (const auto found = std::ranges::find_if(running_, is_it); found != running_.end()) {
    retire(found);
  }
}

std::vector<Progress> BatchScheduler::advance(Seconds now) {
  std::vector<Progress> progress;
  while (step_end_ && *step_end_ <= now) {
    finish_step(progress);
    begin_step(*step_end_);
  }
  return progress;
}

Load BatchScheduler::load() const {
  Load load = totals_;
  load.running = static_cast<int>(running_.size());
  load.waiting = static_cast<int>(waiting_.size());
  load.used_tokens = used_tokens();
  return load;
}

void BatchScheduler::begin_step(Seconds now) {
  Batch batch;
  const auto prefill = [&](Sequence& sequence) {
    const int tokens = std::min(sequence.job.prompt_tokens - sequence.prefilled,
                                shape_.prefill_chunk - batch.prefill_tokens);
    sequence.prefilled += tokens;
    batch.prefill_tokens += tokens;
  };
  for (Sequence& sequence : running_) {
    if (sequence.generated == 0) {
      prefill(sequence);
    } else {
      ++batch.decoding;
      batch.context_tokens += sequence.job.prompt_tokens + sequence.generated;
    }
  }
  while (batch.prefill_tokens < shape_.prefill_chunk && admit_next()) prefill(running_.back());

  if (running_.empty()) {
    step_end_.reset();
    totals_.compute_share = totals_.busy_share = 0;
    return;
  }
  const StepCost cost = step_cost(shape_, batch);
  step_end_ = now + cost.total() / speed_;
  totals_.compute_share = cost.compute / cost.total();
  totals_.busy_share = 1 - cost.launch / cost.total();
}

void BatchScheduler::finish_step(std::vector<Progress>& progress) {
  for (auto sequence = running_.begin(); sequence != running_.end();) {
    const Job& job = sequence->job;
    if (sequence->prefilled == job.prompt_tokens) {
      if (sequence->generated == 0) share_prompt(*sequence);
      const int produced = sequence->generated == 0 ? 1 : decode(*sequence);
      const int tokens = std::min(produced, job.output_tokens - sequence->generated);
      sequence->generated += tokens;
      totals_.generated_tokens += tokens;
      progress.push_back({job.id, sequence->generated, sequence->cached_tokens});
    }
    sequence = sequence->generated == job.output_tokens ? retire(sequence) : std::next(sequence);
  }
}

bool BatchScheduler::admit_next() {
  if (waiting_.empty() || std::ssize(running_) >= shape_.slots) return false;
  Sequence& next = waiting_.front();
  next.pinned_blocks = cache_.match(next.job.blocks);
  cache_.pin(next.pinned());
  if (used_tokens() + next.own_tokens() > pool_tokens_) {
    cache_.release(next.pinned());
    return false;
  }
  own_tokens_ += next.own_tokens();
  cache_.evict_down_to((pool_tokens_ - own_tokens_) / kBlockTokens);

  next.cached_tokens = next.prefilled = static_cast<int>(next.pinned_blocks) * kBlockTokens;
  totals_.prompt_tokens += next.job.prompt_tokens;
  totals_.cached_tokens += next.cached_tokens;
  running_.splice(running_.end(), waiting_, waiting_.begin());
  return true;
}

void BatchScheduler::share_prompt(Sequence& sequence) {
  const auto computed = std::span(sequence.job.blocks).subspan(sequence.pinned_blocks);
  cache_.pin(computed);
  sequence.pinned_blocks += computed.size();
  own_tokens_ -= std::ssize(computed) * kBlockTokens;
}

// The step's own token, and the drafts up to the first wrong one.
int BatchScheduler::decode(const Sequence& sequence) {
  const Speculation& speculation = shape_.speculation;
  if (speculation.draft_tokens == 0) return 1;
  int accepted = 0;
  while (accepted < speculation.draft_tokens &&
         draw_fraction(sequence.job.seed, sequence.generated + accepted) < speculation.acceptance) {
    ++accepted;
  }
  ++totals_.drafts;
  totals_.accepted_tokens += accepted;
  return 1 + accepted;
}

BatchScheduler::Sequences::iterator BatchScheduler::retire(Sequences::iterator sequence) {
  own_tokens_ -= sequence->own_tokens();
  cache_.release(sequence->pinned());
  return running_.erase(sequence);
}

int64_t BatchScheduler::used_tokens() const {
  return own_tokens_ + static_cast<int64_t>(cache_.pinned()) * kBlockTokens;
}

}  // namespace relayout::sim
