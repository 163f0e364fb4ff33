// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/commands.hpp"

namespace cmxx::prm {

inline constexpr u16 pci_vendor = 0x15b3;
inline constexpr u16 pci_device_qdr = 0x673c;
/// The MT25408s with InfiniBand ports: SDR, DDR and QDR, then DDR and QDR on PCIe 2.0.
inline constexpr std::array<u16, 5> pci_devices{0x6340, 0x634a, 0x6354, 0x6732, pci_device_qdr};

inline constexpr unsigned control_bar = 0;
/// User access regions (UARs), one page each, and then a BlueFlame page for each of them.
inline constexpr unsigned doorbell_bar = 2;

/// Offsets in the control BAR.
namespace control {
inline constexpr u32 size = 1 << 20;
inline constexpr u32 command = 0x80680;
/// Reads zero for the one driver that thereby takes the card. Writing zero gives it back.
inline constexpr u32 ownership = 0x8069c;
inline constexpr u32 reset = 0xf0010;
/// Reads zero for the one who thereby may reset the card. The reset frees it.
inline constexpr u32 reset_semaphore = 0xf03fc;

inline constexpr u32 reset_request = 1;
/// The card must not be touched for this long after a reset.
inline constexpr unsigned reset_settle_ms = 1000;
/// Likewise after it is given back.
inline constexpr unsigned release_settle_ms = 1000;
} // namespace control

/// Written in 32-bit words, `control` last.
struct CommandRegister {
    union Control {
        Choice<Status, 31, 24> status;
        Flag<23> go;       ///< cleared when the register is free again
        Flag<22> by_event; ///< report through an event queue, not through `status`
        Flag<21> toggle;   ///< one for the first command after a reset, then alternating
        Field<15, 12> opcode_modifier;
        Choice<Command, 11, 0> opcode;
    };

    Be64 input; ///< a value, or the address of a mailbox
    Be32 input_modifier;
    Be64 output; ///< likewise
    Be16 token;  ///< returned in the event
    Reserved<2> reserved;
    Control control;
};
static_assert(sizeof(CommandRegister) == 0x1c);

/// Offsets in a UAR page.
namespace uar {
inline constexpr u32 send_doorbell = 0x14;
inline constexpr u32 cq_doorbell = 0x20;

/// The first pages hold the doorbells of the event queues, and are never given to a process.
inline constexpr u32 eq_pages = 128;
inline constexpr u32 eqs_per_page = 4;
inline constexpr u32 first_eq_doorbell = 0x800;
inline constexpr u32 eq_doorbell_stride = 8;

/// From the start of the BAR.
constexpr u32 eq_doorbell(u32 eqn)
{
    return eqn / eqs_per_page * page_size + first_eq_doorbell +
           eqn % eqs_per_page * eq_doorbell_stride;
}
} // namespace uar

struct SendDoorbell {
    Field<31, 8> qpn;
};

union EqDoorbell {
    Flag<31> arm;
    Field<23, 0> consumer_counter;
};

enum class Notify : u8 { solicited = 1, next = 2 };

/// One 64-bit write, or two 32-bit writes that nothing on the same page comes between.
struct CqDoorbell {
    union {
        Field<29, 28> sequence; ///< one more than the events received, modulo 4
        Choice<Notify, 26, 24> notify;
        Field<23, 0> cqn;
    };
    Field<23, 0> consumer_counter;
};
static_assert(sizeof(CqDoorbell) == 8);

/// In host memory, where the card looks when it needs to.
struct CqDoorbellRecord {
    Field<23, 0> consumer_counter;
    union {
        Field<29, 28> arm_sequence;
        Choice<Notify, 26, 24> arm_notify;
        Field<23, 0> arm_counter;
    };
};
static_assert(sizeof(CqDoorbellRecord) == 8);

/// In host memory. Raising the count is all that posting a receive takes.
struct ReceiveDoorbellRecord {
    Field<15, 0> posted;
};

/// BlueFlame copies a send WQE to the card in blocks of this size, in place of a doorbell.
inline constexpr u32 blueflame_block = 64;

} // namespace cmxx::prm
