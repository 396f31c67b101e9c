#include <credence/layers/annotation.h>

namespace credence {

const Annotation& Distribution::annotation() const {
  static const Annotation kNone;
  return annotation_ != nullptr ? *annotation_ : kNone;
}

Distribution Distribution::annotated(Annotation annotation) const {
  Distribution copy = *this;
  copy.annotation_ = std::make_shared<const Annotation>(std::move(annotation));
  return copy;
}

}  // namespace credence
