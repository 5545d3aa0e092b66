; Short-lived trees, each stored for a while in a long-lived vector.

(define (tree depth)
  (if (< 0 depth) (cons (tree (- depth 1)) (tree (- depth 1)))))

(define (nodes tree)
  (if tree (+ 1 (+ (nodes (car tree)) (nodes (cdr tree)))) 0))

(define (each count action)
  (if (< 0 count) (begin (action (- count 1)) (each (- count 1) action))))

(define forest (make-vector 8))
(each 30 (lambda (round) (each 8 (lambda (slot) (vector-set! forest slot (tree 10))))))

(each 8 (lambda (slot) (vector-set! forest slot (nodes (vector-ref forest slot)))))
(print forest)
