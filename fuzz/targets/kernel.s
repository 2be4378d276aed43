        s_load_dword s0, s[0:1], 0x0
        s_waitcnt lgkmcnt(0)
loop:   global_load_dword v0, v[0:1], off
        ds_read_b32 v1, v2
        flat_load_dword v3, v[0:1]
        s_waitcnt vmcnt(0)
        v_add_f32 v0, v0, v1
        v_exp_f32 v0, v0
        s_call_b64 s[30:31], callee
        s_barrier
        s_cbranch_execz skip
        v_add_f64 v[0:1], v[0:1], v[2:3]
skip:   s_cbranch_scc1 loop
        s_endpgm
callee: s_mov_b32 m0, 6
        s_ttracedata
        s_nop 0
        s_setpc_b64 s[30:31]
