#include <credence/core/error.h>
#include <torch/nn/modules.h>

#include "save/cursor.h"

namespace credence::saving {

template <size_t kRank, class T>
void convey(Field& field, torch::ExpandingArray<kRank, T>& sizes) {
  std::vector<T> list(sizes->begin(), sizes->end());
  convey(field, list);
  if (list.size() != kRank) field.give_up(fmt::format("it has {} entries; it must have {}", list.size(), kRank));
  std::ranges::copy(list, sizes->begin());
}

/// A list of sizes, "valid" or "same".
template <size_t kRank>
void convey(Field& field, torch::nn::detail::conv_padding_t<kRank>& padding) {
  using Sizes = torch::ExpandingArray<kRank>;
  if (field.is_loading() ? !field.cursor().in->is_string() : std::holds_alternative<Sizes>(padding)) {
    convey(field, field.is_loading() ? padding.template emplace<Sizes>(0) : std::get<Sizes>(padding));
  } else if (field.one_of({"valid", "same"}, std::holds_alternative<torch::enumtype::kSame>(padding) ? 1 : 0) == 0) {
    padding = torch::kValid;
  } else {
    padding = torch::kSame;
  }
}

namespace {

namespace nn = torch::nn;

/// The stock container keeps the names of its layers, which are part of their tensors' paths.
Kind stock_sequential_kind() {
  using Options = std::pair<std::vector<std::string>, std::vector<ModulePointer>>;
  return kind_of<nn::SequentialImpl>(
      "torch.Sequential", Options(),
      [](Field& f, Options& o) {
        f("names", o.first);
        f("layers", o.second);
      },
      [](const nn::SequentialImpl& chain) { return Options(chain.named_children().keys(), chain.children()); },
      [](const Options& o) {
        const auto& [names, modules] = o;
        require(names.size() == modules.size(), "it has {} names for {} layers", names.size(), modules.size());
        auto chain = std::make_shared<nn::SequentialImpl>();
        for (size_t i = 0; i < names.size(); ++i) {
          const Kind* kind = modules[i] == nullptr ? nullptr : find_kind(*modules[i]);
          require(kind != nullptr && kind->as_any != nullptr, "entry {} is not a layer", i);
          require(names[i].size() <= 100, "the name of layer {} is longer than 100 characters", i);
          chain->push_back(names[i], kind->as_any(modules[i]));
        }
        return chain;
      });
}

/// `b->weight = a->weight` ties two stock layers without registering the tie, so b would come back with its old one.
template <class M>
Kind with_own_weight(Kind kind) {
  kind.write = [write = kind.write](Field& field, const nn::Module& module) {
    const auto registered = module.named_parameters(false);
    const Tensor* weight = registered.find("weight");
    if (weight != nullptr && !weight->is_same(dynamic_cast<const M&>(module).weight))
      field.give_up("its weight was replaced by assignment");
    write(field, module);
  };
  return kind;
}

}  // namespace

std::vector<Kind> stock_kinds() {
  const auto inplace = [](Field& f, auto& o) { f("inplace", o.inplace()); };
  const auto elu = [](Field& f, auto& o) {
    f("alpha", o.alpha());
    f("inplace", o.inplace());
  };
  const auto dim = [](Field& f, auto& o) { f("dim", o.dim()); };
  const auto dropout = [](Field& f, auto& o) {
    f("p", o.p());
    f("inplace", o.inplace());
  };
  const auto conv = [](Field& f, auto& o) {
    f("in_channels", o.in_channels());
    f("out_channels", o.out_channels());
    f("kernel_size", o.kernel_size());
    f("stride", o.stride());
    f("padding", o.padding());
    f("dilation", o.dilation());
    f("groups", o.groups());
    f("bias", o.bias());
    f.choice("padding_mode", o.padding_mode(),
             {{"zeros", torch::kZeros},
              {"reflect", torch::kReflect},
              {"replicate", torch::kReplicate},
              {"circular", torch::kCircular}});
    if (o.groups() < 1) f.give_up("groups must be positive");
  };
  const auto transposed = [conv](Field& f, auto& o) {
    conv(f, o);
    f("output_padding", o.output_padding());
  };
  const auto max_pool = [](Field& f, auto& o) {
    f("kernel_size", o.kernel_size());
    f("stride", o.stride());
    f("padding", o.padding());
    f("dilation", o.dilation());
    f("ceil_mode", o.ceil_mode());
  };
  const auto mean_pool = [](Field& f, auto& o) {
    f("kernel_size", o.kernel_size());
    f("stride", o.stride());
    f("padding", o.padding());
    f("ceil_mode", o.ceil_mode());
    f("count_include_pad", o.count_include_pad());
    f("divisor_override", o.divisor_override());
  };
  const auto adaptive = [](Field& f, auto& o) { f("output_size", o.output_size()); };
  const auto norm = [](Field& f, auto& o) {
    f("num_features", o.num_features());
    f("eps", o.eps());
    f("momentum", o.momentum());
    f("affine", o.affine());
    f("track_running_stats", o.track_running_stats());
  };
  return {
      stock_sequential_kind(),
      with_own_weight<nn::LinearImpl>(kind_of<nn::LinearImpl>("torch.Linear", nn::LinearOptions(0, 0),
                                                              [](Field& f, auto& o) {
                                                                f("in_features", o.in_features());
                                                                f("out_features", o.out_features());
                                                                f("bias", o.bias());
                                                              })),
      with_own_weight<nn::EmbeddingImpl>(kind_of<nn::EmbeddingImpl>("torch.Embedding", nn::EmbeddingOptions(0, 0),
                                                                    [](Field& f, auto& o) {
                                                                      f("num_embeddings", o.num_embeddings());
                                                                      f("embedding_dim", o.embedding_dim());
                                                                      f("padding_idx", o.padding_idx());
                                                                      f("max_norm", o.max_norm());
                                                                      f("norm_type", o.norm_type());
                                                                      f("scale_grad_by_freq", o.scale_grad_by_freq());
                                                                      f("sparse", o.sparse());
                                                                    })),
      kind_of<nn::FlattenImpl>("torch.Flatten", nn::FlattenOptions(),
                               [](Field& f, auto& o) {
                                 f("start_dim", o.start_dim());
                                 f("end_dim", o.end_dim());
                               }),
      kind_of<nn::UnflattenImpl>("torch.Unflatten", nn::UnflattenOptions(0, Shape()),
                                 [](Field& f, auto& o) {
                                   f("dim", o.dim());
                                   f("sizes", o.sizes());
                                 }),

      kind_of<nn::IdentityImpl>("torch.Identity"),
      kind_of<nn::SiLUImpl>("torch.SiLU"),
      kind_of<nn::MishImpl>("torch.Mish"),
      kind_of<nn::TanhImpl>("torch.Tanh"),
      kind_of<nn::SigmoidImpl>("torch.Sigmoid"),
      kind_of<nn::LogSigmoidImpl>("torch.LogSigmoid"),
      kind_of<nn::SoftsignImpl>("torch.Softsign"),
      kind_of<nn::ReLUImpl>("torch.ReLU", nn::ReLUOptions(), inplace),
      kind_of<nn::ReLU6Impl>("torch.ReLU6", nn::ReLU6Options(), inplace),
      kind_of<nn::SELUImpl>("torch.SELU", nn::SELUOptions(), inplace),
      kind_of<nn::ELUImpl>("torch.ELU", nn::ELUOptions(), elu),
      kind_of<nn::CELUImpl>("torch.CELU", nn::CELUOptions(), elu),
      kind_of<nn::LeakyReLUImpl>("torch.LeakyReLU", nn::LeakyReLUOptions(),
                                 [](Field& f, auto& o) {
                                   f("negative_slope", o.negative_slope());
                                   f("inplace", o.inplace());
                                 }),
      kind_of<nn::PReLUImpl>("torch.PReLU", nn::PReLUOptions(),
                             [](Field& f, auto& o) {
                               f("num_parameters", o.num_parameters());
                               f("init", o.init());
                             }),
      kind_of<nn::GELUImpl>("torch.GELU", nn::GELUOptions(),
                            [](Field& f, auto& o) { f("approximate", o.approximate()); }),
      kind_of<nn::GLUImpl>("torch.GLU", nn::GLUOptions(), dim),
      kind_of<nn::HardtanhImpl>("torch.Hardtanh", nn::HardtanhOptions(),
                                [](Field& f, auto& o) {
                                  f("min_val", o.min_val());
                                  f("max_val", o.max_val());
                                  f("inplace", o.inplace());
                                }),
      kind_of<nn::SoftplusImpl>("torch.Softplus", nn::SoftplusOptions(),
                                [](Field& f, auto& o) {
                                  f("beta", o.beta());
                                  f("threshold", o.threshold());
                                }),
      kind_of<nn::SoftmaxImpl>("torch.Softmax", nn::SoftmaxOptions(-1), dim),
      kind_of<nn::LogSoftmaxImpl>("torch.LogSoftmax", nn::LogSoftmaxOptions(-1), dim),
      kind_of<nn::DropoutImpl>("torch.Dropout", nn::DropoutOptions(), dropout),
      kind_of<nn::Dropout2dImpl>("torch.Dropout2d", nn::DropoutOptions(), dropout),
      kind_of<nn::Dropout3dImpl>("torch.Dropout3d", nn::DropoutOptions(), dropout),
      kind_of<nn::AlphaDropoutImpl>("torch.AlphaDropout", nn::DropoutOptions(), dropout),

      kind_of<nn::Conv1dImpl>("torch.Conv1d", nn::Conv1dOptions(0, 0, 1), conv),
      kind_of<nn::Conv2dImpl>("torch.Conv2d", nn::Conv2dOptions(0, 0, 1), conv),
      kind_of<nn::Conv3dImpl>("torch.Conv3d", nn::Conv3dOptions(0, 0, 1), conv),
      kind_of<nn::ConvTranspose1dImpl>("torch.ConvTranspose1d", nn::ConvTranspose1dOptions(0, 0, 1), transposed),
      kind_of<nn::ConvTranspose2dImpl>("torch.ConvTranspose2d", nn::ConvTranspose2dOptions(0, 0, 1), transposed),
      kind_of<nn::ConvTranspose3dImpl>("torch.ConvTranspose3d", nn::ConvTranspose3dOptions(0, 0, 1), transposed),
      kind_of<nn::MaxPool1dImpl>("torch.MaxPool1d", nn::MaxPool1dOptions(1), max_pool),
      kind_of<nn::MaxPool2dImpl>("torch.MaxPool2d", nn::MaxPool2dOptions(1), max_pool),
      kind_of<nn::MaxPool3dImpl>("torch.MaxPool3d", nn::MaxPool3dOptions(1), max_pool),
      kind_of<nn::AvgPool1dImpl>("torch.AvgPool1d", nn::AvgPool1dOptions(1), mean_pool),
      kind_of<nn::AvgPool2dImpl>("torch.AvgPool2d", nn::AvgPool2dOptions(1), mean_pool),
      kind_of<nn::AvgPool3dImpl>("torch.AvgPool3d", nn::AvgPool3dOptions(1), mean_pool),
      kind_of<nn::AdaptiveAvgPool1dImpl>("torch.AdaptiveAvgPool1d", nn::AdaptiveAvgPool1dOptions(1), adaptive),
      kind_of<nn::AdaptiveAvgPool2dImpl>("torch.AdaptiveAvgPool2d", nn::AdaptiveAvgPool2dOptions(1), adaptive),
      kind_of<nn::AdaptiveAvgPool3dImpl>("torch.AdaptiveAvgPool3d", nn::AdaptiveAvgPool3dOptions(1), adaptive),
      kind_of<nn::UpsampleImpl>("torch.Upsample", nn::UpsampleOptions(),
                                [](Field& f, auto& o) {
                                  f("size", o.size());
                                  f("scale_factor", o.scale_factor());
                                  f("align_corners", o.align_corners());
                                  f.choice("mode", o.mode(),
                                           {{"nearest", torch::kNearest},
                                            {"linear", torch::kLinear},
                                            {"bilinear", torch::kBilinear},
                                            {"bicubic", torch::kBicubic},
                                            {"trilinear", torch::kTrilinear}});
                                }),

      kind_of<nn::BatchNorm1dImpl>("torch.BatchNorm1d", nn::BatchNorm1dOptions(0), norm),
      kind_of<nn::BatchNorm2dImpl>("torch.BatchNorm2d", nn::BatchNorm2dOptions(0), norm),
      kind_of<nn::BatchNorm3dImpl>("torch.BatchNorm3d", nn::BatchNorm3dOptions(0), norm),
      kind_of<nn::InstanceNorm1dImpl>("torch.InstanceNorm1d", nn::InstanceNorm1dOptions(0), norm),
      kind_of<nn::InstanceNorm2dImpl>("torch.InstanceNorm2d", nn::InstanceNorm2dOptions(0), norm),
      kind_of<nn::InstanceNorm3dImpl>("torch.InstanceNorm3d", nn::InstanceNorm3dOptions(0), norm),
      kind_of<nn::LayerNormImpl>("torch.LayerNorm", nn::LayerNormOptions(Shape()),
                                 [](Field& f, auto& o) {
                                   f("normalized_shape", o.normalized_shape());
                                   f("eps", o.eps());
                                   f("elementwise_affine", o.elementwise_affine());
                                 }),
      kind_of<nn::GroupNormImpl>("torch.GroupNorm", nn::GroupNormOptions(1, 0),
                                 [](Field& f, auto& o) {
                                   f("num_groups", o.num_groups());
                                   f("num_channels", o.num_channels());
                                   f("eps", o.eps());
                                   f("affine", o.affine());
                                   if (o.num_groups() < 1) f.give_up("num_groups must be positive");
                                 }),
  };
}

}  // namespace credence::saving
