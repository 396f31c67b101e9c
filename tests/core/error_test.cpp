#include <credence/core/error.h>

#include "support/expect.h"

namespace credence {

TEST(Require, FormatsShapesIntoItsMessage) {
  const auto x = at::zeros({3, 2});
  EXPECT_NO_THROW(require(true, "unused"));
  EXPECT_TRUE(test::throws([&] { require(false, "x has shape {}", x.sizes()); }, {"x has shape [3, 2]"}));
}

}  // namespace credence
