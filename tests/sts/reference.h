// Written by reference.py, from statsmodels 0.15.0.
#pragma once

#include <vector>

namespace credence::test::statsmodels {

inline const std::vector<double> kBasicLogLikelihood = {214.442469299};
inline const std::vector<double> kBasicForecast = {6.13750770974, 6.18694950582, 0.002465642024, 0.0224544550857};
inline const std::vector<double> kBasicOneStep = {4.92566031858,    4.78878427492,    6.0932021187,
                                                  0.00225406614031, 0.00520791361312, 0.0016415317687};
inline const std::vector<double> kBasicLevel = {4.90281072973,     5.02396281292,   6.19575812314,
                                                0.000197297058909, 0.0011460434395, 0.00108168308708};
inline const std::vector<double> kBasicSeason = {-0.00275839172498, -0.209462236725,   -0.102556004436,
                                                 0.000155808413462, 0.000219153649776, 0.00031986120315};
inline const std::vector<double> kBasicSlope = {0.00987121861727,  0.0121408201709,   0.0078122822598,
                                                2.86576927902e-05, 2.68945656227e-05, 5.97447919641e-05};
inline const std::vector<double> kBasicFilteredSlope = {0.00367872296436,  0.00889091680192,  0.0078122822598,
                                                        7.28605800088e-05, 7.95949299289e-05, 5.97447919641e-05};
inline const std::vector<double> kMixedLogLikelihood = {92.1812974963};
inline const std::vector<double> kMixedForecast = {6.06755216883, 6.15423003782, 0.00870781360148, 0.0190919311282};
inline const std::vector<double> kMixedOneStep = {4.86683372915,   4.93862256552,   6.00509703994,
                                                  0.0058015215712, 0.0116162192953, 0.00501079709373};
inline const std::vector<double> kMixedAutoregressive = {0.028226874236,  -0.000832398973391, -0.0276630410126,
                                                         0.0014167161258, 0.00221934155539,   0.00203783032002};
inline const std::vector<double> kSarimaLogLikelihood = {222.603077666};
inline const std::vector<double> kSarimaForecast = {6.11432188087, 6.18395494013, 0.00262410541502, 0.0122100215915};
inline const std::vector<double> kSarimaOneStep = {4.9222325584,     4.77401813584,    6.0757561715,
                                                   0.00267361388645, 0.00583375104952, 0.00160007866676};
inline const std::vector<double> kArimaLogLikelihood = {105.281369734};
inline const std::vector<double> kArimaForecast = {6.01953063579, 6.16461927894, 0.025376, 0.118317238867};
inline const std::vector<double> kArimaOneStep = {4.96803473922,   5.11024622757,   5.96331948522,
                                                  0.0100000000338, 0.0371265600003, 0.01};
inline const std::vector<double> kAirlineMaximum = {-0.401823131063, -0.556936507293, 0.00134809899694, 244.696486833};

}  // namespace credence::test::statsmodels
