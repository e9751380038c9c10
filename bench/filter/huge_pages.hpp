// A huge-page allocator. dibs requests huge pages itself, so Boost.Bloom gets them too.
#pragma once

#include <cstdlib>
#include <new>
#include <sys/mman.h>
#include <vector>

template <class T> struct HugePages {
    using value_type = T;

    HugePages() = default;
    template <class Other> HugePages(const HugePages<Other> &) {}
    bool operator==(const HugePages &) const = default;

    T *allocate(size_t count) {
        constexpr size_t page = 2 << 20;
        size_t size = (count * sizeof(T) + page - 1) / page * page;
        void *memory = std::aligned_alloc(page, size);
        if (!memory) {
            throw std::bad_alloc();
        }
        madvise(memory, size, MADV_HUGEPAGE);
        return static_cast<T *>(memory);
    }

    void deallocate(T *memory, size_t) {
        std::free(memory);
    }
};

template <class T> using HugeVector = std::vector<T, HugePages<T>>;
