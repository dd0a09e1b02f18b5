#include "profile/pe_profile.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace transom {
namespace {

// Lists the fields once for both directions. `Profile` may be const.
template <class Coder, class Profile>
void code_profile(Coder& coder, Profile& profile) {
  coder.fields(profile.seconds, profile.threads, profile.sizes, profile.sent, profile.fetched,
               profile.events);
  coder.length(profile.sites);
  for (auto& site : profile.sites) {
    coder.fields(site.call, site.kind, site.count, site.bytes, site.seconds, site.place.file,
                 site.place.line, site.place.function, site.place.module, site.place.offset);
  }
  coder.length(profile.routes);
  for (auto& route : profile.routes) coder.fields(route.route, route.count, route.bytes);
}

class Encoder {
 public:
  void fields(const auto&... values) { (field(values), ...); }
  void length(const auto& list) { field(uint64_t{list.size()}); }

  std::string bytes;

 private:
  template <class Value>
  void field(const Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      copy(&value, sizeof value);
    } else {
      length(value);
      copy(value.data(), value.size() * sizeof(typename Value::value_type));
    }
  }

  void copy(const void* from, size_t size) {
    if (size != 0) bytes.append(static_cast<const char*>(from), size);
  }
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  void fields(auto&... values) { (field(values), ...); }
  void length(auto& list) {
    uint64_t count = 0;
    field(count);
    need(count);
    list.resize(count);
  }

 private:
  template <class Value>
  void field(Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      copy(&value, sizeof value);
    } else {
      length(value);
      copy(value.data(), value.size() * sizeof(typename Value::value_type));
    }
  }

  void need(size_t size) const {
    if (size > bytes_.size()) fail("a PE's profile ends early; run one version of Transom on all");
  }

  void copy(void* to, size_t size) {
    need(size);
    if (size != 0) std::memcpy(to, bytes_.data(), size);
    bytes_.remove_prefix(size);
  }

  std::string_view bytes_;
};

}  // namespace

std::string SiteTotals::key() const {
  return concat(call, "\n", place.file, "\n", place.line, "\n", place.function, "\n", place.offset,
                "\n", place.line == 0 ? place.module : "");
}

void SiteTotals::add(const SiteTotals& other) {
  count += other.count;
  bytes += other.bytes;
  seconds += other.seconds;
}

void add_route(std::vector<RouteTotals>& routes, const RouteTotals& route) {
  const auto known = std::ranges::find(routes, route.route, &RouteTotals::route);
  if (known == routes.end()) return routes.push_back(route);
  known->count += route.count;
  known->bytes += route.bytes;
}

std::string encode(const PeProfile& profile) {
  Encoder encoder;
  code_profile(encoder, profile);
  return std::move(encoder.bytes);
}

PeProfile decode_profile(std::string_view bytes) {
  Decoder decoder(bytes);
  PeProfile profile;
  code_profile(decoder, profile);
  return profile;
}

}  // namespace transom
