// report.html: one file that draws a profile, and needs no network.
#pragma once

#include <string>
#include <string_view>

namespace transom {

// `json` is from profile_json().
std::string report_page(std::string_view json);

}  // namespace transom
