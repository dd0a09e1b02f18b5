#include "profile/summary.h"

#include <cmath>

#include "base/text.h"

namespace transom {
namespace {

// "950", "1.2 million"
std::string in_words(uint64_t count) {
  constexpr uint64_t million = 1000000;
  if (count < million) return concat(count);
  const bool billions = count >= 1000 * million;
  const uint64_t tenth = (billions ? 1000 * million : million) / 10;
  const uint64_t tenths = (count + tenth / 2) / tenth;
  return concat(tenths / 10, ".", tenths % 10, billions ? " billion" : " million");
}

std::string counted(uint64_t count, const char* noun) {
  return concat(in_words(count), " ", noun, count == 1 ? "" : "s");
}

std::string percent(double share) { return concat(std::lround(100 * share), "%"); }

// Returns nothing if the cause is not plain.
std::string advice_for(const JobProfile::Site& site, double share) {
  const std::string took =
      concat(" at ", site.place.brief(), " took ", percent(share), " of the run");
  if (site.kind == CallKind::collective && site.least_seconds < site.seconds / site.pes / 2) {
    return concat("Waiting in ", site.call, took, ", and PE ", site.quickest_pe,
                  " arrives last: share the work before it more evenly");
  }
  if (site.kind == CallKind::lock) {
    return concat(site.call, took, ": hold the lock more briefly, or use several locks");
  }
  // The rest is advice to make fewer calls, which only helps with many small ones.
  if (site.count / static_cast<uint64_t>(site.pes) < 500 || site.bytes / site.count > 4096)
    return "";
  const auto many = [&](std::string_view calls, const char* cure) {
    return concat(in_words(site.count), " ", calls, took, ": ", cure);
  };
  const std::string calls = "calls of " + site.call;
  switch (site.kind) {
    case CallKind::get:
      return many("blocking gets", "use shmem_get_nbi, with one shmem_quiet for many");
    case CallKind::atomic_fetch:
      return many("atomic fetches",
                  "use shmem_atomic_fetch_nbi, or if they poll, shmem_wait_until on a local flag");
    case CallKind::fetching_atomic:
      return many("fetching atomics",
                  "use the _nbi form, or one that does not fetch if the old value is not needed");
    case CallKind::ordering: return many(calls, "do more operations between two of them");
    case CallKind::collective:
    case CallKind::one_way_collective: return many(calls, "make fewer collectives, on more data");
    default: return "";
  }
}

}  // namespace

std::vector<std::string> advice_on(const JobProfile& profile) {
  std::vector<std::string> advice;
  for (const JobProfile::Site* site : profile.sites_by_time()) {
    // In a shorter time, making the connections outweighs what the program does.
    if (profile.share_of(*site) < 0.1 || site->most_seconds < 0.005) continue;
    std::string sentence = advice_for(*site, profile.share_of(*site));
    if (!sentence.empty()) advice.push_back(std::move(sentence));
  }
  return advice;
}

std::string summary_of(const JobProfile& profile) {
  double moving = 0;
  double waiting = 0;
  double all = 0;
  for (const JobProfile::Pe& pe : profile.pes()) {
    moving += pe.moving;
    waiting += pe.waiting;
    all += pe.computing + pe.moving + pe.waiting;
  }
  const std::chrono::duration<double> rounded(std::round(profile.seconds() * 1000) / 1000);
  std::string text =
      concat("profile of ", counted(profile.pes().size(), "PE"), " over ", Seconds{rounded});
  if (all > 0) {
    text += concat(": ", percent((all - moving - waiting) / all), " computing, ",
                   percent(moving / all), " moving data, ", percent(waiting / all), " waiting");
  }
  std::vector<const JobProfile::Site*> longest = profile.sites_by_time();
  longest.resize(std::min<size_t>(longest.size(), 5));
  for (const JobProfile::Site* site : longest) {
    const std::string share = percent(profile.share_of(*site));
    text += concat("\n", std::string(6 - share.size(), ' '), share, "  ", site->call, " at ",
                   site->place.brief(), ": ", counted(site->count, "call"));
    if (site->bytes != 0) text += concat(", ", Bytes{site->bytes});
  }
  for (const std::string& sentence : advice_on(profile)) text += concat("\n  ", sentence, ".");
  return text;
}

}  // namespace transom
