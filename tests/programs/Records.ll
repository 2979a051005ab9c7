; Records that the statepoint rewriter does not make: plain stack maps, a patch point, and a statepoint with
; constant roots and a stack object.

declare void @llvm.experimental.stackmap(i64, i32, ...)
declare i64 @llvm.experimental.patchpoint.i64(i64, i32, i8*, i32, ...)
declare token @llvm.experimental.gc.statepoint.p0f_i64f(i64, i32, i64 ()*, i32, i32, ...)
declare i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token, i32, i32)
declare i64 @park()
declare void @escape(i8*)

define i64 @every_kind(i64 %word, i32 %half) {
  %local = alloca i8, i64 24
  call void @escape(i8* %local)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 -2, i32 0, i64 %word, i32 %half, i8* %local, i32 -1,
                                                        i64 -81985529216486896, i64 4294967296)
  ret i64 %word
}

define i64 @patched(i64 %a, i64 %b) {
  %result = call anyregcc i64 (i64, i32, i8*, i32, ...) @llvm.experimental.patchpoint.i64(
      i64 7, i32 16, i8* null, i32 1, i64 %a)
  %sum = add i64 %result, %b
  ret i64 %sum
}

define i64 addrspace(1)* @explicit(i64 addrspace(1)* %object) gc "statepoint-example" {
  %on_stack = alloca i64 addrspace(1)*
  store i64 addrspace(1)* %object, i64 addrspace(1)** %on_stack
  %token = call token (i64, i32, i64 ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_i64f(
      i64 9, i32 0, i64 ()* elementtype(i64 ()) @park, i32 0, i32 0, i32 0, i32 0)
      [ "deopt"(i32 5), "gc-live"(i64 addrspace(1)* %object, i64 addrspace(1)* null, i64 addrspace(1)** %on_stack) ]
  %moved = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %token, i32 0, i32 0)
  %null = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %token, i32 1, i32 1)
  store i64 addrspace(1)* %null, i64 addrspace(1)** %on_stack
  ret i64 addrspace(1)* %moved
}
