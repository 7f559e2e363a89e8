"""Compute pipelines, and the one layout that all of them share."""

from typing import Any, NamedTuple

from kernelctl.targets.vulkan.adapters import Adapter, library
from kernelctl.targets.vulkan.buffers import Buffer
from kernelctl.targets.vulkan.profile import PUSH_BYTES
from kernelctl.targets.vulkan.slicing import only_entry_point


class Shader(NamedTuple):
    code: bytes
    pipelines: dict[str, Any]  # by entry point


class Pipelines:
    def __init__(self, device: Any, adapter: Adapter, bindings: dict[int, Buffer]) -> None:
        self._vk = vk = library()
        self._device = device
        self._adapter = adapter
        self._live: dict[int, Shader] = {}
        stage, kind = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
        slots = [
            vk.VkDescriptorSetLayoutBinding(
                binding=number, descriptorType=kind, descriptorCount=1, stageFlags=stage
            )
            for number in bindings
        ]
        request = vk.VkDescriptorSetLayoutCreateInfo(pBindings=slots)
        self._set_layout = vk.vkCreateDescriptorSetLayout(device, request, None)
        constants = vk.VkPushConstantRange(stageFlags=stage, offset=0, size=PUSH_BYTES)
        request = vk.VkPipelineLayoutCreateInfo(
            pSetLayouts=[self._set_layout], pPushConstantRanges=[constants]
        )
        self._layout = vk.vkCreatePipelineLayout(device, request, None)
        sizes = [vk.VkDescriptorPoolSize(type=kind, descriptorCount=len(bindings))]
        request = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
        self._pool = vk.vkCreateDescriptorPool(device, request, None)
        request = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=self._pool, pSetLayouts=[self._set_layout]
        )
        self._sets = vk.vkAllocateDescriptorSets(device, request)
        for number, buffer in bindings.items():
            whole = vk.VkDescriptorBufferInfo(buffer=buffer.handle, offset=0, range=buffer.size)
            write = vk.VkWriteDescriptorSet(
                dstSet=self._sets[0], dstBinding=number, descriptorType=kind, pBufferInfo=[whole]
            )
            vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)

    def __len__(self) -> int:
        return len(self._live)

    def add(self, code: bytes) -> Shader:
        shader = Shader(code, {})
        self._live[id(shader)] = shader
        return shader

    def pipeline(self, shader: Shader, name: str, subgroups: bool) -> Any:
        """Compiled on first use, since most calls need only one variant of a launch."""
        if name not in shader.pipelines:
            vk, code = self._vk, only_entry_point(shader.code, name)
            request = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
            module = vk.vkCreateShaderModule(self._device, request, None)
            try:
                shader.pipelines[name] = self._create(module, name, subgroups)
            finally:
                vk.vkDestroyShaderModule(self._device, module, None)
        return shader.pipelines[name]

    def _create(self, module: Any, name: str, subgroups: bool) -> Any:
        vk = self._vk
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=self._adapter.profile.subgroup
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=size if subgroups and self._adapter.sets_subgroup else None,
            flags=vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT * subgroups,
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            module=module,
            pName=name,
        )
        request = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        return vk.vkCreateComputePipelines(self._device, None, 1, [request], None)[0]

    def bind_buffers(self, commands: Any) -> None:
        vk = self._vk
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.lib.vkCmdBindDescriptorSets(
            commands, point, self._layout, 0, 1, self._sets, 0, vk.ffi.NULL
        )

    def dispatch(self, commands: Any, pipeline: Any, groups: int, constants: bytes) -> None:
        vk, calls = self._vk, self._vk.lib
        calls.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
        if constants:
            stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
            calls.vkCmdPushConstants(commands, self._layout, stage, 0, len(constants), constants)
        calls.vkCmdDispatch(commands, groups, 1, 1)

    def destroy(self, shader: Shader) -> None:
        del self._live[id(shader)]
        for pipeline in shader.pipelines.values():
            self._vk.vkDestroyPipeline(self._device, pipeline, None)

    def close(self) -> None:
        for shader in list(self._live.values()):
            self.destroy(shader)
        self._vk.vkDestroyDescriptorPool(self._device, self._pool, None)
        self._vk.vkDestroyPipelineLayout(self._device, self._layout, None)
        self._vk.vkDestroyDescriptorSetLayout(self._device, self._set_layout, None)
