#include <credence/tables/table.h>

#include <cmath>

#include "support/expect.h"
#include "tables/file.h"

namespace credence::test {
namespace {

using testing::ElementsAre;

TEST(Table, SelectsColumnsByNameOrIndex) {
  const auto table = table_of("a,b,c\n1,2,3\n4,5,0.1\n");
  const auto all = at::tensor({1.0, 2.0, 3.0, 4.0, 5.0, 0.1}, at::kDouble).view({2, 3});
  EXPECT_EQ(table.columns(), 3);
  EXPECT_EQ(table.column(0).scalar_type(), at::kDouble);
  EXPECT_TRUE(close(table.column("b"), all.select(1, 1), 0));
  EXPECT_TRUE(close(table.column(-1), all.select(1, 2), 0));
  EXPECT_TRUE(close(table.matrix({"a", "b"}), all.slice(1, 0, 2), 0));
  EXPECT_TRUE(close(table.matrix({-1, "b", 0}), all.flip(1), 0));
  EXPECT_TRUE(close(table.matrix(table.names()), all, 0));
}

TEST(Table, RefusesUnknownColumns) {
  const auto table = table_of("a,b,b\n1,2,3\n");
  EXPECT_TRUE(throws([&] { table.column("c"); }, {"no column \"c\"", "\"a\", \"b\""}));
  EXPECT_TRUE(throws([&] { table.column("b"); }, {"2 columns are named \"b\""}));
  EXPECT_TRUE(throws([&] { table.column(3); }, {"index is 3", "-3 to 2"}));
  EXPECT_TRUE(throws([&] { table.column(-4); }, {"index is -4"}));
  EXPECT_TRUE(throws([&] { table.matrix({}); }, {"empty"}));
}

TEST(Table, MissingCellsAreRefusedUnlessAllowed) {
  const std::string file = "a,b\n1,2\n \n3,NA\n5,\n";
  EXPECT_EQ(table_of(file).column("a").sum().item<double>(), 9);
  EXPECT_TRUE(throws([&] { table_of(file).matrix(); }, {"row 4, column \"b\"", "missing", "allow_missing"}));
  const auto allow = TableOptions().allow_missing(true);
  EXPECT_TRUE(close(table_of(file, allow).column("b"), at::tensor({2.0F, NAN, NAN})));
  EXPECT_TRUE(close(table_of("a\n1\n\"\"\n2\n", allow).column("a"), at::tensor({1.0F, NAN, 2.0F})));
}

TEST(Table, TextNeverBecomesANumberUnasked) {
  for (const std::string cell : {"3kg", "0x10", "1e999", "+-1", "2020-01-02", "5%"}) {
    EXPECT_TRUE(
        throws([&] { table_of("a,b\n1,2\n3," + cell).matrix(); }, {"row 3, column \"b\"", cell, "not a number"}));
  }
}

TEST(Table, CodesIndexTheSortedCategories) {
  const std::string file = "n,kind\n1,Yes\n2,\"No, \"\"never\"\"\"\n3,Yes\n4,\"two\nlines\"\n";
  EXPECT_THAT(table_of(file).categories("kind"), ElementsAre("No, \"never\"", "Yes", "two\nlines"));
  EXPECT_TRUE(table_of(file).codes("kind").equal(at::tensor({1, 0, 1, 2}, at::kLong)));
  EXPECT_TRUE(throws([&] { table_of(file + "5,NA\n").codes("kind"); }, {"row 6", "missing"}));
  EXPECT_EQ(table_of(file + "5,NA\n", TableOptions().allow_missing(true)).codes("kind")[-1].item<int64_t>(), -1);
}

}  // namespace
}  // namespace credence::test
