// Calls from a function and a file whose names would be markup, through an overload of C++. With an
// argument, it puts to a PE that does not exist.
#include <shmem.h>

struct Key {
  long* word;
  int pe;
  bool operator<(const Key& other) const;
};

int main(int argc, char** /*argv*/) {
  static long word;
  shmem_init();
  const Key key{&word, argc > 1 ? 99 : 1 - shmem_my_pe()};
  const bool less = key < Key{&word, 0};
  shmem_barrier_all();
  shmem_finalize();
  return less ? 1 : 0;
}

// A byte that is not UTF-8 is part of the name too.
#line 700 "</script><img src=x onerror=alert(1)>\"\\\377\303\251&amp;.cpp"
[[gnu::noinline]] bool Key::operator<(const Key& other) const {
  shmem_p(word, 1L, pe);
  return pe < other.pe;
}
