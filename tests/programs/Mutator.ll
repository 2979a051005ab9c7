; A program for Collector.c. Each function keeps objects alive across its call in another way, then adds up
; what they hold, so a root that the collector misses spoils the sum. Pointers are typed, which every
; version of LLVM since 14 reads.

declare i64 addrspace(1)* @allocate(i64)
declare i64 @park()
declare i64 @through_c(i64 (i64)*, i64)
declare i64 @through_signal(i64 (i64)*, i64)
declare void @escape(i8*) "gc-leaf-function" nounwind

define internal i64 @value(i64 addrspace(1)* %object) "gc-leaf-function" nounwind alwaysinline {
  %field = getelementptr i64, i64 addrspace(1)* %object, i64 1
  %value = load i64, i64 addrspace(1)* %field
  ret i64 %value
}

; Two live objects, and a dead one.
define i64 @descend(i64 %depth) #0 gc "statepoint-example" {
  %first = call i64 addrspace(1)* @allocate(i64 %depth)
  %dead = call i64 addrspace(1)* @allocate(i64 1000000)
  %second = call i64 addrspace(1)* @allocate(i64 1)
  %done = icmp eq i64 %depth, 0
  br i1 %done, label %bottom, label %deeper
deeper:
  %less = sub i64 %depth, 1
  %from_deeper = call i64 @descend(i64 %less)
  br label %sum
bottom:
  %from_bottom = call i64 @interior(i64 2)
  br label %sum
sum:
  %rest = phi i64 [ %from_deeper, %deeper ], [ %from_bottom, %bottom ]
  %a = call i64 @value(i64 addrspace(1)* %first)
  %b = call i64 @value(i64 addrspace(1)* %second)
  %ab = add i64 %a, %b
  %total = add i64 %ab, %rest
  ret i64 %total
}

; Only a pointer into the object is used afterwards.
define internal i64 @interior(i64 %index) #0 gc "statepoint-example" {
  %object = call i64 addrspace(1)* @allocate(i64 2)
  %inside = getelementptr i64, i64 addrspace(1)* %object, i64 %index
  %rest = call i64 @through_c(i64 (i64)* @pushes, i64 4) [ "deopt"(i64 %index, i32 -1, i64 81985529216486895) ]
  %a = load i64, i64 addrspace(1)* %inside
  %total = add i64 %a, %rest
  ret i64 %total
}

; On x86-64 the arguments that are pushed for this call are not in the function's stack size.
define i64 @pushes(i64 %n) #0 gc "statepoint-example" {
  %object = call i64 addrspace(1)* @allocate(i64 %n)
  %rest = call i64 @rootless(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 8)
  %a = call i64 @value(i64 addrspace(1)* %object)
  %total = add i64 %a, %rest
  ret i64 %total
}

define i64 @rootless(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64 %n) #0 gc "statepoint-example" {
  %rest = call i64 @through_signal(i64 (i64)* @dynamic, i64 %n)
  ret i64 %rest
}

; Its roots are found from the frame pointer.
define i64 @dynamic(i64 %n) #0 gc "statepoint-example" {
  %scratch = alloca i8, i64 %n
  call void @escape(i8* %scratch)
  %object = call i64 addrspace(1)* @allocate(i64 %n)
  %rest = call i64 @vector(i64 16)
  %a = call i64 @value(i64 addrspace(1)* %object)
  %total = add i64 %a, %rest
  ret i64 %total
}

; Two roots in one location.
define i64 @vector(i64 %n) #0 gc "statepoint-example" {
  %first = call i64 addrspace(1)* @allocate(i64 %n)
  %second = call i64 addrspace(1)* @allocate(i64 32)
  %half = insertelement <2 x i64 addrspace(1)*> zeroinitializer, i64 addrspace(1)* %first, i32 0
  %both = insertelement <2 x i64 addrspace(1)*> %half, i64 addrspace(1)* %second, i32 1
  %rest = call i64 @realigned(i64 64)
  %left = extractelement <2 x i64 addrspace(1)*> %both, i32 0
  %right = extractelement <2 x i64 addrspace(1)*> %both, i32 1
  %a = call i64 @value(i64 addrspace(1)* %left)
  %b = call i64 @value(i64 addrspace(1)* %right)
  %ab = add i64 %a, %b
  %total = add i64 %ab, %rest
  ret i64 %total
}

; Its roots are found from a third register, rbx.
define i64 @realigned(i64 %n) #0 gc "statepoint-example" {
  %aligned = alloca i8, i64 64, align 64
  %scratch = alloca i8, i64 %n
  call void @escape(i8* %aligned)
  call void @escape(i8* %scratch)
  %object = call i64 addrspace(1)* @allocate(i64 %n)
  %rest = call i64 @park()
  %a = call i64 @value(i64 addrspace(1)* %object)
  %total = add i64 %a, %rest
  ret i64 %total
}

attributes #0 = { noinline nounwind uwtable }
