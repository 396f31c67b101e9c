#pragma once

#include <credence/core/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace credence::examples {

/// 0xRRGGBB.
using Color = uint32_t;
inline constexpr Color kBlue = 0x2a6fbb, kOrange = 0xee7f22, kGreen = 0x2e9e5b, kRed = 0xd43d3d, kPurple = 0x8e63bd,
                       kGrey = 0x808080, kBlack = 0x222222;

struct Style {
  Color color = kBlue;
  double size = 1;  // of a line or a point, relative to the usual
  double alpha = 1;
  std::string label{};  // with the braces, GCC lets designated initialisers omit it
};

struct Range {
  double low = 0;
  double high = 1;
};

/// From the least value to the greatest, and a little beyond.
Range range_with_margin(const Tensor& values);

/// One pair of axes. Coordinates are finite tensors of shape [n] or [n, 1], of any real type and on any device.
/// They are copied, and drawn in the order of the calls. A style with a label gets an entry in the legend.
class Panel {
 public:
  Panel(std::string title, std::string x_label, std::string y_label);

  Panel& line(const Tensor& x, const Tensor& y, const Style& style = {});
  Panel& scatter(const Tensor& x, const Tensor& y, const Style& style = {});
  /// One colour for each distinct whole number in `labels`. The colours repeat after ten, with no legend.
  Panel& scatter_by_label(const Tensor& x, const Tensor& y, const Tensor& labels, const Style& style = {});
  Panel& band(const Tensor& x, const Tensor& lower, const Tensor& upper, const Style& style = {.alpha = 0.25});
  Panel& error_bars(const Tensor& x, const Tensor& lower, const Tensor& upper, const Style& style = {});
  /// `values` is [y, x], with row 0 at the bottom. Cells that are not finite stay blank.
  Panel& heatmap(const Tensor& values, Range x, Range y);
  /// `pictures` is [n, height, width], drawn from white (least) to black. By default the grid is about square.
  Panel& images(const Tensor& pictures, std::optional<int64_t> columns = {});

  Panel& x_limits(double low, double high);
  Panel& y_limits(double low, double high);
  /// A unit is as long on one axis as on the other.
  Panel& equal_aspect();

  struct Mark {
    enum class Kind : uint8_t { kLine, kPoints, kPolygon, kSegments };
    Kind kind;
    std::vector<double> x, y;
    Style style;
  };

  struct Raster {
    Tensor values;  // float64, [x, y]; blank cells lie below `scale`
    Range x, y, scale;
    bool is_picture = false;  // grey, without axes or colour bar
  };

  /// What Figure draws.
  struct Drawing {
    std::string title, x_label, y_label;
    std::optional<Raster> raster;
    std::vector<Mark> marks;
    std::optional<Range> x_limits, y_limits;
    bool equal_aspect = false;
  };
  const Drawing& drawing() const { return drawing_; }

 private:
  Panel& add(Mark::Kind kind, const Tensor& x, const Tensor& y, const Style& style);

  Drawing drawing_;
};

}  // namespace credence::examples
