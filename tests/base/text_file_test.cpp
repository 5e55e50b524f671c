#include "base/text_file.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/encoding.h"
#include "base/error.h"

namespace relayout {
namespace {

std::string utf16_bytes(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(DecodeText, GivesTheSameHoweverItWasSaved) {
  for (const std::string& saved :
       {std::string{"a: é😀\n\nb\n"}, std::string{"\uFEFFa: é😀\r\n\r\nb\r\n"},
        std::string{"a: é😀\r\r\uFEFFb\r"}, utf16_bytes(u"\uFEFFa: é😀\r\n\r\nb\r\n", false),
        utf16_bytes(u"\uFEFFa: é😀\n\nb\n", true)}) {
    EXPECT_EQ(decode_text(saved, "f"), "a: é😀\n\nb\n");
  }
  EXPECT_EQ(decode_text("", "f"), "");
}

TEST(DecodeText, RefusesWhatIsNotText) {
  for (const std::string& bytes :
       {gzip("a"), std::string{"\xFF\xFEx"}, utf16_bytes(u"\uFEFFa\xD83D", true),
        utf16_bytes(u"\uFEFFa\xDE00z", true)}) {
    EXPECT_THROW(decode_text(bytes, "f"), BadInput);
  }
}

TEST(DecodeText, RefusesUtf16WithoutAMark) {
  for (const bool big_endian : {false, true}) {
    EXPECT_THAT([&] { decode_text(utf16_bytes(u"a: b\n", big_endian), "f"); },
                testing::ThrowsMessage<BadInput>(
                    testing::HasSubstr("UTF-16 without a byte-order mark; save it as UTF-8")));
  }
}

class TextFiles : public ::testing::Test {
 protected:
  TextFiles() { std::filesystem::create_directory(folder_); }
  ~TextFiles() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ = std::filesystem::temp_directory_path() / random_key();
};

TEST_F(TextFiles, AreReplacedWholeAndKeepTheirModeAndLinks) {
  namespace fs = std::filesystem;
  write_file(folder_ / "a", "the first");
  fs::permissions(folder_ / "a", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("a", folder_ / "link");
  write_file(folder_ / "link", "second");
  EXPECT_EQ(read_text_file(folder_ / "a"), "second");
  EXPECT_EQ(fs::status(folder_ / "a").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator{folder_}, {}), 2);
}

TEST_F(TextFiles, FailuresNameThePathAndTheCause) {
  const auto says = [](const char* part) {
    return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(part));
  };
  EXPECT_THAT([&] { read_file(folder_ / "absent"); }, says("absent: No such file"));
  EXPECT_THAT([&] { read_file(folder_); }, says("Is a directory"));
  EXPECT_THAT([&] { read_file("/dev/zero", 1000); }, says("the limit of 1,000 bytes"));
  EXPECT_THAT([&] { write_file(folder_ / "absent/a", "x"); }, says("absent/a: No such file"));
}

}  // namespace
}  // namespace relayout
