/* SPDX-License-Identifier: GPL-2.0 */
/* What a PCI driver needs: its function, registers, DMA, interrupts and waiting for hardware. */
#pragma once

#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/dmapool.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/pci.h>
#include <linux/semaphore.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct pci_driver);
CMXX_TYPE(struct pci_device_id);
CMXX_TYPE(struct pm_message);
CMXX_VALUE(PCI_ANY_ID, (u32)PCI_ANY_ID);
CMXX_INLINE(pci_get_drvdata);
CMXX_INLINE(pci_set_drvdata);
CMXX_INLINE(pci_name);
CMXX_SYMBOL(pci_unregister_driver);
CMXX_HELPER(int, register_pci_driver, (struct pci_driver * driver),
            return pci_register_driver(driver));

CMXX_SYMBOL(pci_enable_device_mem);
CMXX_SYMBOL(pci_disable_device);
CMXX_SYMBOL(pci_request_regions);
CMXX_SYMBOL(pci_release_regions);
CMXX_SYMBOL(pci_set_master);
CMXX_SYMBOL(pci_clear_master);
CMXX_SYMBOL(pci_wait_for_pending_transaction);
CMXX_SYMBOL(pci_save_state);
CMXX_SYMBOL(pci_restore_state);
CMXX_SYMBOL(pci_cfg_access_lock);
CMXX_SYMBOL(pci_cfg_access_unlock);
CMXX_SYMBOL(pci_device_is_present);
CMXX_HELPER(struct device*, pci_device_of, (struct pci_dev * pci), return &pci->dev);
CMXX_HELPER(u16, pci_product, (struct pci_dev * pci), return pci->device);
CMXX_HELPER(u64, pci_bar_start, (struct pci_dev * pci, int bar),
            return pci_resource_start(pci, bar));
CMXX_HELPER(u64, pci_bar_size, (struct pci_dev * pci, int bar), return pci_resource_len(pci, bar));

CMXX_HELPER(void, log_device_info, (struct device * dev, const char* format, void* arguments),
            dev_info(dev, "%pV\n", &(struct va_format){format, arguments}));
CMXX_HELPER(void, log_device_error, (struct device * dev, const char* format, void* arguments),
            dev_err(dev, "%pV\n", &(struct va_format){format, arguments}));
CMXX_HELPER(void, log_device_warning, (struct device * dev, const char* format, void* arguments),
            dev_warn_ratelimited(dev, "%pV\n", &(struct va_format){format, arguments}));

/* These move bytes as they lie in memory, and are ordered with DMA memory as readl and writel are.
 */
CMXX_SYMBOL(pci_iomap_range);
CMXX_SYMBOL(pci_iounmap);
CMXX_HELPER(__le32, mmio_read32, (const void __iomem* at), return cpu_to_le32(readl(at)));
CMXX_HELPER(void, mmio_write32, (void __iomem* at, __le32 bytes), writel(le32_to_cpu(bytes), at));
CMXX_HELPER(void, mmio_write64, (void __iomem* at, __le64 bytes), writeq(le64_to_cpu(bytes), at));
CMXX_HELPER(void, dma_rmb, (void), dma_rmb());
CMXX_HELPER(void, dma_wmb, (void), dma_wmb());

CMXX_CONST(PAGE_SIZE);
CMXX_VALUE(GFP_KERNEL_IF_EASY, GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
CMXX_INLINE(totalram_pages);
CMXX_INLINE(dma_alloc_coherent);
CMXX_INLINE(dma_free_coherent);
CMXX_INLINE(dma_set_mask_and_coherent);
CMXX_HELPER(void, dma_set_max_seg_size, (struct device * dev, unsigned int size),
            dma_set_max_seg_size(dev, size));
CMXX_HELPER(struct dma_pool*, dma_pool_create,
            (const char* name, struct device* dev, size_t size, size_t align, size_t boundary),
            return dma_pool_create(name, dev, size, align, boundary));
CMXX_SYMBOL(dma_pool_destroy);
CMXX_SYMBOL(dma_pool_alloc);
CMXX_SYMBOL(dma_pool_free);

CMXX_TYPE(enum irqreturn);
CMXX_SYMBOL(pci_irq_vector);
CMXX_SYMBOL(pci_free_irq_vectors);
CMXX_SYMBOL(free_irq);
CMXX_SYMBOL(disable_irq);
CMXX_SYMBOL(enable_irq);
CMXX_SYMBOL(synchronize_irq);
CMXX_INLINE(request_irq);
CMXX_HELPER(int, pci_alloc_msix, (struct pci_dev * pci, unsigned int least, unsigned int most),
            return pci_alloc_irq_vectors(pci, least, most, PCI_IRQ_MSIX));
CMXX_HELPER(unsigned int, num_online_cpus, (void), return num_online_cpus());
CMXX_SYMBOL(snprintf);

CMXX_HELPER(void, usleep_range, (unsigned long least, unsigned long most),
            usleep_range(least, most));
CMXX_TYPE(struct semaphore);
CMXX_SYMBOL(down);
CMXX_SYMBOL(up);
CMXX_INLINE(sema_init);
