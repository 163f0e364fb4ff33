// SPDX-License-Identifier: GPL-2.0
/// rdma_ucm packs path records itself, for speed, and must agree with ib_core on every field.
#include "cma/user/path_record.hpp"
#include "kunit/test.hpp"

using namespace cmxx;

TEST(each_bit_of_a_path_record_survives_ib_cores_unpacking_and_our_packing)
{
    using Packed = std::array<u8, sizeof(user::PathRecord)>;
    // All but the three reserved bits before the flow label, and the six bytes at the end.
    constexpr size_t used_bits = 8 * (sizeof(Packed) - 6) - 3;

    size_t survivors = 0;
    for (size_t bit = 0; bit < 8 * sizeof(Packed); ++bit) {
        Packed given{};
        given[bit / 8] = 1 << bit % 8;
        sa_path_rec path{};
        path.rec_type = SA_PATH_REC_TYPE_IB;
        ib_sa_unpack_path(given.data(), &path);

        user::PathRecord record{};
        record.pack(path);
        survivors += __builtin_memcmp(&record, given.data(), sizeof(record)) == 0;
    }
    EXPECT_EQ(survivors, used_bits);
}

SUITE("rdma_ucm path records");
