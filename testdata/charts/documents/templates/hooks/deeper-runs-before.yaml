{{ $_ := set .Values "order" (print .Values.order " " .Template.Name) }}
