target triple = "amdgpuVERSION-amd-amdhsa"

define float @square(float %x) {
  %y = fmul float %x, %x
  ret float %y
}
