// Whether a model's text is right.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace relayout::bench {

// Whether these whole words occur in this order, in any case. They must be in lower case.
bool mentions_in_order(std::string_view text, std::span<const std::string> words);

// Whether some piece of up to 200 bytes occurs six times in a row, over at least 48 bytes.
bool repeats_itself(std::string_view text);

// Whether a text that was cut off was going round in a loop: of a character, a sentence or a
// paragraph, in any script. A rule or a row of zeros at the cut is too short to be one.
bool ends_in_loop(std::string_view text);

// A count that hardly any tokenizer goes below: one for each word, in a script that has words.
int64_t fewest_tokens_in(std::string_view text);

}  // namespace relayout::bench
