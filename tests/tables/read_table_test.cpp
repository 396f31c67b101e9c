#include <credence/tables/read_table.h>

#include <string>
#include <vector>

#include "support/expect.h"
#include "tables/file.h"

namespace credence::test {
namespace {

using testing::ElementsAre;

Tensor clean_values() { return at::tensor({1.5, -2.0, 3.0, 40.0}, at::kDouble).view({2, 2}); }

// "x,y\n1.5,-2\n3,40\n"
std::string gzipped() {
  return {
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\xd0\xa9\xe4\x32\xd4\x33\xd5"
      "\xd1\x35\xe2\x32\xd6\x31\x31\xe0\x02\x00\xc0\x9c\x61\xae\x10\x00\x00\x00",
      36};
}

TEST(ReadTable, EverySpellingGivesTheCleanResult) {
  const std::vector<std::string> files{
      "x,y\n1.5,-2\n3,40\n",
      "x,y\n1.5,-2\n3,40",
      "x\ty\n1.5\t-2\n3\t40\n",
      "x;y\n1.5;-2\n3;40\n",
      "x;y\n1,5;-2\n3;40\n",
      "x|y\n1.5|-2\n3|40\n",
      "  x    y \n 1.5 \t -2\n   3   40  \n",
      "x, y\n1.5, -2\n+3, 4e1\n",
      "\xef\xbb\xbfx,y\r\n1.5,-2\r\n3,40\r\n",
      "x,y\r1.5,-2\r3,40\r",
      "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3\",\"40\"\n",
      "x,y,\n1.5,-2,\n3,40,\n",
      "Crash test\nx,y\n1.5,-2\n3,40\n",
      "Crash test,\n,\nx,y\n1.5,-2\n3,40\n",
      "Crash test of 1985\nx y\n1.5 -2\n3 40\n",
      "# made by hand\nx,y\n1.5,-2\n3,40\n",
      "\nx,y\n\n1.5,-2\n  \n,\n3,40\n\n\n",
      "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",3,40\n",
      ",x,y\n0,1.5,-2\n1,3,40\n",
      "\"x\" \"y\"\n\"row a\" 1.5 -2\n\"row b\" 3 40\n",
      gzipped(),
  };
  for (const auto& file : files) {
    SCOPED_TRACE(file);
    const auto table = table_of(file);
    EXPECT_THAT(table.names(), ElementsAre("x", "y"));
    EXPECT_TRUE(close(table.matrix(), clean_values(), 0));
  }
}

TEST(ReadTable, QuotesHoldSeparatorsLineEndsAndQuotes) {
  const auto table = table_of("name,x\n\"a,b\",1\n\"c\r\nd\",2\r\n\"\"\"e\"\"\",3\n\"f\"g,4\nh\"i,\"5\"");
  EXPECT_THAT(table.categories("name"), ElementsAre("\"e\"", "a,b", "c\r\nd", "fg", "h\"i"));
  EXPECT_TRUE(close(table.column("x"), at::arange(1, 6, at::kDouble), 0));
}

TEST(ReadTable, ReadsEveryMemberOfAGzipFile) {
  EXPECT_EQ(table_of(gzipped() + gzipped(), TableOptions().header(false)).rows(), 6);
}

TEST(ReadTable, ReadsWindowsEncodings) {
  std::string little;
  std::string big;
  for (const char16_t unit : std::u16string_view(u"\ufeffcafé\t€\r\n1.5\t-2\r\n3\t40\r\n")) {
    little += {static_cast<char>(unit), static_cast<char>(unit / 256)};
    big += {static_cast<char>(unit / 256), static_cast<char>(unit)};
  }
  for (const std::string& file : {little, big, std::string("caf\xe9;\x80\r\n1,5;-2\r\n3;40\r\n")}) {
    EXPECT_THAT(table_of(file).names(), ElementsAre("café", "€"));
    EXPECT_TRUE(close(table_of(file).matrix(), clean_values(), 0));
  }
  EXPECT_TRUE(throws([&] { table_of(little.substr(0, 19)); }, {"line 2", "UTF-16"}));
}

TEST(ReadTable, KeepsTheFirstRowOfAFileWithoutHeader) {
  for (const auto* file : {"1.5,-2\n3,40\n", "1.5 -2\n3 40\n", "1,5;-2\n3;40\n", "# a note\n1.5 -2\n3 40\n"}) {
    SCOPED_TRACE(file);
    EXPECT_THAT(table_of(file).names(), ElementsAre("0", "1"));
    EXPECT_TRUE(close(table_of(file).matrix(), clean_values(), 0));
  }
  EXPECT_EQ(table_of("5.1,setosa\n4.9,setosa\n7,versicolor\n").rows(), 3);
  EXPECT_EQ(table_of("NA,1\n2,3\n").rows(), 2);
  EXPECT_EQ(table_of("7\n").rows(), 1);
}

TEST(ReadTable, ReportsWhatItSetAside) {
  const auto table = table_of("Title\n\n,x\na,1\n \nb,2\n");
  EXPECT_THAT(table.skipped_rows(), ElementsAre(1, 2, 5));
  EXPECT_THAT(table.row_labels(), ElementsAre("a", "b"));
}

TEST(ReadTable, NeverShiftsASeriesWithMissingValues) {
  const auto missing = TableOptions().allow_missing(true);
  EXPECT_TRUE(throws([&] { table_of("y\n1\n\n3\n", missing); }, {"row 3 is empty", "write NA"}));
  EXPECT_EQ(table_of("y\n1\nNA\n\"\"\n3\n\n\n", missing).rows(), 4);
  EXPECT_THAT(table_of("y\n1\n\n3\n").skipped_rows(), ElementsAre(3));
}

TEST(ReadTable, RefusesARowOfSumsUnderItsUsualNames) {
  for (const std::string word : {"Sum", "Grand Total", "TOTALS", "Total:"})
    EXPECT_TRUE(throws([&] { table_of("town,x\na,1\nb,2\n" + word + ",3\n"); }, {"row 4", word}));
}

TEST(ReadTable, KeepsAnUnnamedColumnOfData) {
  EXPECT_TRUE(close(table_of(",y\n1.5,-2\n3,40\n").matrix(), clean_values()));
}

TEST(ReadTable, RefusesAnAmbiguousFirstRowUntilTold) {
  for (const auto* file : {"country,2019\nChad,1\nPeru,2\n", "1.x,2\n3,4\n5,6\n", "0,1\n5,6\n7,8\n"}) {
    SCOPED_TRACE(file);
    EXPECT_TRUE(throws([&] { table_of(file); }, {"row 1", "header or data"}));
    EXPECT_EQ(table_of(file, TableOptions().header(true)).rows(), 2);
    EXPECT_EQ(table_of(file, TableOptions().header(false)).rows(), 3);
  }
}

TEST(ReadTable, RefusesATitleThatCouldBeADamagedRow) {
  const std::string file = "Title\n1.5,-2\n3,40\n";
  EXPECT_TRUE(throws([&] { table_of(file); }, {"row 1 has 1 cells", "skip_rows"}));
  EXPECT_TRUE(close(table_of(file, TableOptions().skip_rows(1)).matrix(), clean_values()));
}

TEST(ReadTable, RefusesMalformedFiles) {
  EXPECT_TRUE(throws([] { table_of("x,y\n1,2\n\n3\n4,5\n"); }, {"t.csv", "row 4 has 1 cells", "2 columns"}));
  EXPECT_TRUE(throws([] { table_of("x,y\n1,2\n3,4,5\n6,7\n"); }, {"row 3 has 3 cells"}));
  EXPECT_TRUE(throws([] { table_of("x,y\n1,a\n2,\"b\n3,c\n"); }, {"row 3", "never closed"}));
  EXPECT_TRUE(throws([] { table_of("x,\"y\n1,2\n"); }, {"row 1", "never closed"}));
  EXPECT_TRUE(throws([] { table_of("x,y\n1,caf\x81\n"); }, {"line 2", "UTF-8"}));
  EXPECT_TRUE(throws([] { table_of({"x\0\n\0", 4}); }, {"line 1", "zero byte"}));
  EXPECT_TRUE(throws([] { table_of(gzipped().substr(0, 20)); }, {"t.csv", "compressed"}));
  EXPECT_TRUE(throws([] { table_of("x,y\na,1\nb,2\nTotal,3\n"); }, {"row 4", "sums"}));
  EXPECT_TRUE(throws([] { table_of(""); }, {"no rows"}));
  EXPECT_TRUE(throws([] { table_of("x,y\n"); }, {"no rows"}));
}

TEST(ReadTable, ChecksRowsFarBelowTheSample) {
  std::string file = "x,y\n";
  for (int row = 0; row < 150'000; ++row) file += "1,2\n";
  EXPECT_EQ(table_of(file).rows(), 150'000);
  EXPECT_TRUE(throws([&] { table_of(file + "3\n"); }, {"row 150002"}));
  EXPECT_TRUE(throws([&] { table_of(file + "3,x\n").matrix(); }, {"row 150002", "\"y\""}));
}

TEST(ReadTable, DoesNotGuessBetweenThousandsAndDecimals) {
  const std::string file = "x;y\n1,234;1\n";
  EXPECT_TRUE(throws([&] { table_of(file).column("x"); }, {"row 2", "\"1,234\"", "decimal"}));
  EXPECT_EQ(table_of(file, TableOptions().decimal(',')).column("x").item<double>(), 1.234);
  EXPECT_TRUE(throws([] { table_of("x;y\n1.234;1,5\n").column("x"); }, {"\"1.234\"", "decimal"}));
  EXPECT_TRUE(throws([] { table_of("x\n1,5\n2,5\n"); }, {"row 1 has 1 cells"}));
}

TEST(ReadTable, APathIsOnlyAPath) {
  EXPECT_EQ(table_of("x\n1\n", {}, "other.csv").rows(), 1);
  EXPECT_EQ(table_of("x\n1\n2\n", {}, "*.csv").rows(), 2);
  EXPECT_EQ(table_of("x\n1\n2\n3\n", {}, "it's \"[a]\"?.gz").rows(), 3);
  EXPECT_TRUE(throws([] { read_table("data/*.csv"); }, {"data/*.csv", "no such file"}));
  EXPECT_TRUE(throws([] { read_table("data"); }, {"folder"}));
}

TEST(ReadTable, ChecksItsOptions) {
  EXPECT_TRUE(close(table_of("1.5:-2\n3:40\n", TableOptions().separator(':')).matrix(), clean_values()));
  EXPECT_TRUE(throws([] { table_of("1\n", TableOptions().separator('"')); }, {"separator"}));
  EXPECT_TRUE(throws([] { table_of("1\n", TableOptions().decimal('x')); }, {"decimal is 'x'"}));
  EXPECT_TRUE(throws([] { table_of("1\n", TableOptions().skip_rows(-1)); }, {"skip_rows is -1"}));
}

TEST(ReadTable, ReadsTheBundledData) {
  const auto motor = read_table("data/motor.csv");
  EXPECT_EQ(motor.rows(), 94);
  EXPECT_EQ(motor.column("times")[0].item<double>(), 2.4);
  EXPECT_THAT(read_table("data/digits.csv").matrix().sizes(), ElementsAre(1797, 65));
  EXPECT_THAT(read_table("data/spiral.csv").matrix({"x", "y"}).sizes(), ElementsAre(1000, 2));
}

}  // namespace
}  // namespace credence::test
