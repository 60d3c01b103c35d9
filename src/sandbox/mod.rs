//! A throwaway control plane.
